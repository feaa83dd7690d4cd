package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/base/quote"
)

// sow turns to git's monitor only when kqueue runs out of descriptors, which no Linux does. So this row
// builds it with one constant changed, to count descriptors as on macOS. The daemon and all else are real.
const (
	descriptorsFile    = "internal/fs/tree/watched.go"
	descriptorsOnMacOS = `const descriptorPerEntry = runtime.GOOS != "linux"`
	descriptorsAlways  = `const descriptorPerEntry = runtime.GOOS != ""`

	// noMonitor stands among a tool's needs if no git has the monitor.
	noMonitor = "git fsmonitor--daemon"
)

// sowWithMonitor watches with too few descriptors for the local side.
func sowWithMonitor() *tool {
	git := gitWithMonitor()
	limited := *sow
	limited.needs = []string{git}
	limited.watch = "ulimit -n 10240 && PATH=" + quote.Shell(filepath.Dir(git)) + ":$PATH && " + sow.watch
	return &limited
}

func gitWithMonitor() string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		git := filepath.Join(dir, "git")
		if options, _ := exec.Command(git, "version", "--build-options").Output(); bytes.Contains(options, []byte("fsmonitor--daemon")) {
			return git
		}
	}
	return noMonitor
}

// watchWithMonitor is a watch of pushes by the sow that counts descriptors.
func watchWithMonitor() work {
	return shared(func(ctx context.Context, p *pair) (report.Sample, error) {
		dir := p.dir + "/counting"
		if err := buildCountingDescriptors(ctx, dir, filepath.Dir(p.sow)+"/sow-agent"); err != nil {
			return nil, err
		}
		p.env = []string{"SOW=" + dir + "/sow"}
		return p.watch(ctx, push)
	})
}

// buildCountingDescriptors puts that sow in dir, with a link to the usual agent.
func buildCountingDescriptors(ctx context.Context, dir, agent string) error {
	if _, err := os.Stat(dir + "/sow"); err == nil {
		return nil
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("find sow's checkout (run bench in it): %w", err)
	}
	file := filepath.Join(string(bytes.TrimSpace(root)), descriptorsFile)
	source, err := os.ReadFile(file)
	if err != nil || !bytes.Contains(source, []byte(descriptorsOnMacOS)) {
		return errors.Join(fmt.Errorf("%s lacks the line %s", file, descriptorsOnMacOS), err)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{file: dir + "/changed.go"}})
	err = errors.Join(err,
		os.MkdirAll(dir, 0o755),
		os.WriteFile(dir+"/changed.go", bytes.Replace(source, []byte(descriptorsOnMacOS), []byte(descriptorsAlways), 1), 0o644),
		os.WriteFile(dir+"/overlay.json", overlay, 0o644),
		os.Symlink(agent, dir+"/sow-agent"),
	)
	if err != nil {
		return err
	}
	return buildInto(ctx, dir, []string{"sow"}, "-overlay", dir+"/overlay.json")
}
