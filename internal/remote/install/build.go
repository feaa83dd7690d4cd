package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

const (
	module       = "github.com/sow/sow"
	agentPackage = "./cmd/sow-agent"
)

// builtFrom returns the directory that this package's module was compiled in,
// or "" after -trimpath.
func builtFrom() string {
	_, file, _, _ := runtime.Caller(0)
	if !filepath.IsAbs(file) {
		return ""
	}
	return filepath.Join(file, "..", "..", "..", "..")
}

// builtVersion returns this module's version, or "" if none that was published fits.
func builtVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == module && m.Replace == nil && strings.HasPrefix(m.Version, "v") && !strings.HasSuffix(m.Version, "+dirty") {
			return m.Version
		}
	}
	return ""
}

// buildName names a built agent in the cache. Each executable gets its own.
func (f Finder) buildName(platform string) string {
	info, err := os.Stat(f.executable)
	if err != nil {
		return siblingName(platform)
	}
	return siblingName(platform) + "-" + identity(f.executable, info)
}

// build compiles the agent into the cache.
func (f Finder) build(ctx context.Context, platform string) error {
	return f.cache.create(f.buildName(platform), func(output string) error {
		source, err := f.source(ctx, filepath.Dir(output))
		if err != nil {
			return err
		}
		goos, goarch, _ := strings.Cut(platform, "/")
		cmd := goCommand(ctx, source, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", output, agentPackage)
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch, "GOAMD64=v1", "GOARM64=v8.0")
		_, err = run(cmd)
		return err
	})
}

// source returns the module's directory. A download runs in the empty
// directory scratch, so that the current directory has no say in it.
func (f Finder) source(ctx context.Context, scratch string) (string, error) {
	if f.checkout != "" && f.trusted(f.checkout) && f.trusted(filepath.Join(f.checkout, agentPackage)) {
		return f.checkout, nil
	}
	if f.version == "" {
		return "", errors.New("its source is gone, and it is not a published version")
	}
	if err := os.WriteFile(filepath.Join(scratch, "go.mod"), []byte("module scratch\n"), 0o600); err != nil {
		return "", err
	}
	if _, err := run(goCommand(ctx, scratch, "mod", "download", module+"@"+f.version)); err != nil {
		return "", err
	}
	return run(goCommand(ctx, scratch, "list", "-m", "-f", "{{.Dir}}", module+"@"+f.version))
}

func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOWORK=off", "GOFLAGS=-mod=readonly")
	cmd.WaitDelay = time.Second
	return cmd
}

func run(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("go %s: %w: %.1000s", cmd.Args[1], err, bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSpace(string(out)), err
}
