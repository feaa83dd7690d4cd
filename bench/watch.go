package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/meter"
	"github.com/sow/sow/bench/report"
)

const (
	// Edits are apart, as a person's saves are, so that none waits for the last.
	editPause      = 100 * time.Millisecond
	arrivalTimeout = 30 * time.Second
	idlePeriod     = 5 * time.Second
)

// sowPastTheLimit watches in a user namespace that allows too few watches for the local side.
func sowPastTheLimit() *tool {
	limited := *sow
	limited.needs = []string{"unshare"}
	limited.watch = `exec unshare -Ur sh -c 'echo 1000 >/proc/sys/user/max_inotify_watches && ` + sow.watch + `'`
	return &limited
}

// watch measures the time from a save to its arrival, and then both ends' CPU
// at rest. Bytes, CPU and memory are those of the whole session.
func watch(d direction) work {
	return shared(func(ctx context.Context, p *pair) (report.Sample, error) { return p.watch(ctx, d) })
}

func (p *pair) watch(ctx context.Context, d direction) (report.Sample, error) {
	sample, err := p.measure(ctx, func() (report.Sample, error) {
		running, err := startWatcher(p.command(ctx, p.tool.watch))
		if err != nil {
			return nil, err
		}
		sample, err := p.observeWatch(ctx, d)
		return sample, errors.Join(err, p.localLog.Interrupt(), running.wait())
	})
	if err != nil {
		return nil, err
	}
	return sample, p.check(ctx)
}

// timeSaves returns how long an edit of each file takes to arrive.
func (p *pair) timeSaves(ctx context.Context, d direction, files []string) ([]float64, error) {
	from, to, _ := p.ends(d)
	var latencies []float64
	for _, file := range files {
		time.Sleep(editPause)
		p.edits++
		latency, err := timeSave(ctx, filepath.Join(from, file), filepath.Join(to, file), p.editedLine())
		if err != nil {
			return nil, err
		}
		latencies = append(latencies, latency.Seconds())
	}
	return latencies, nil
}

func (p *pair) observeWatch(ctx context.Context, d direction) (report.Sample, error) {
	from, _, _ := p.ends(d)
	files, err := spread(from)
	if err != nil {
		return nil, err
	}
	latencies, err := p.timeSaves(ctx, d, files)
	if err != nil {
		return nil, err
	}
	sample := report.Sample{report.Time: report.Percentile(latencies, 50), report.P99: report.Percentile(latencies, 99)}
	if p.tool.release != "" {
		return sample, nil
	}
	time.Sleep(time.Second) // The last batch is still being committed.
	addCPU := func(sign float64) {
		for metric, log := range map[report.Metric]meter.Log{report.LocalIdle: p.localLog, report.RemoteIdle: p.remoteLog} {
			cpu, cpuErr := log.RunningCPU()
			sample[metric] += sign * cpu.Seconds() / idlePeriod.Seconds()
			err = errors.Join(err, cpuErr)
		}
	}
	addCPU(-1)
	time.Sleep(idlePeriod)
	addCPU(+1)
	return sample, err
}

// timeSave appends line to a file and waits until its twin reads the same.
func timeSave(ctx context.Context, file, twin string, line []byte) (time.Duration, error) {
	want, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	want = append(want, line...)
	if err := corpus.Append(file, line); err != nil {
		return 0, err
	}
	for saved := time.Now(); time.Since(saved) < arrivalTimeout && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if info, err := os.Stat(twin); err == nil && info.Size() == int64(len(want)) {
			latency := time.Since(saved)
			if got, _ := os.ReadFile(twin); bytes.Equal(got, want) {
				return latency, nil
			}
		}
	}
	return 0, fmt.Errorf("the edit of %s did not arrive in %v", file, arrivalTimeout)
}

// A watcher is a running watch script.
type watcher struct {
	cmd     *exec.Cmd
	stderr  bytes.Buffer
	drained chan struct{}
}

// startWatcher returns once the script is ready.
func startWatcher(cmd *exec.Cmd) (*watcher, error) {
	w := &watcher{cmd: cmd, drained: make(chan struct{})}
	cmd.Stderr, cmd.WaitDelay = &w.stderr, 10*time.Second
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ready, last := false, ""
	for lines := bufio.NewScanner(stdout); !ready && lines.Scan(); {
		last = lines.Text()
		ready = strings.Contains(last, readyMark)
	}
	go func() {
		defer close(w.drained)
		_, _ = io.Copy(io.Discard, stdout)
	}()
	if !ready {
		return nil, errors.Join(fmt.Errorf("watch ended before it was ready: %s", last), w.wait())
	}
	return w, nil
}

// wait is for a watcher that was told to stop. It kills one that does not.
func (w *watcher) wait() error {
	defer time.AfterFunc(arrivalTimeout, func() { _ = w.cmd.Cancel() }).Stop()
	err := w.cmd.Wait()
	<-w.drained
	// Shells report a death by SIGINT as 130, and so do programs that catch it.
	if err != nil && w.cmd.ProcessState.ExitCode() != 130 {
		return fmt.Errorf("%w: %s", err, w.stderr.Bytes())
	}
	return nil
}
