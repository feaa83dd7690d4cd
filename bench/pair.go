package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/relay"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/bench/trees"
)

// A trial is one run of one tool on one row.
type trial struct {
	*rig
	row  *row
	tool *tool
	// corpusDir holds the row's corpus, and source is the tree in it to sync.
	corpusDir, source string
	// cacheEnv names a cache and its credentials, or is nil.
	cacheEnv []string
}

// A pair is a local tree, a remote tree, and one tool's state for both ends.
type pair struct {
	trial
	dir, local, remote, state string
	// network is the relay that the pair's bytes cross, or nil.
	network *relay.Relay
	env     []string
	// edits counts the edits so far, and updates those that changed Linux's release.
	edits, updates uint64
	// revert, if set, undoes the last edit in the local tree.
	revert func() error
}

type pairKey struct {
	source, host string
	tool         *tool
}

// newPair has the source itself as its local tree, no remote tree and no state.
func (t trial) newPair() (*pair, error) {
	t.pairsMade++
	dir := filepath.Join(t.scratch, fmt.Sprintf("%s.%s.%d", t.row.name, t.tool.family, t.pairsMade))
	p := &pair{trial: t, dir: dir, local: t.source, remote: dir + "/remote", state: fmt.Sprintf("%s/state%d", dir, t.pairsMade)}
	if t.row.link.host == relayedHost {
		p.network = t.relay
	}
	return p, errors.Join(
		os.MkdirAll(p.state+"/local", 0o755),
		os.Chown(p.dir, t.server.UID, t.server.GID), os.Chown(p.state, t.server.UID, t.server.GID),
	)
}

// ownLocal gives a new pair a copy of the source, which it may edit.
func (p *pair) ownLocal() error {
	p.local = p.dir + "/local"
	return trees.Copy(p.source, p.local)
}

// synced returns the tool's pair of equal, editable copies of the source, which
// later runs and rows share.
func (t trial) synced(ctx context.Context) (*pair, error) {
	if p := t.pairs[t.key()]; p != nil {
		p.trial = t
		revert := p.revert
		p.revert = nil
		if revert == nil {
			return p, nil
		}
		if err := revert(); err != nil {
			return nil, err
		}
		return p, p.prepare(ctx, t.tool.push)
	}
	p, err := t.newPair()
	if err != nil {
		return nil, err
	}
	t.pairs[t.key()] = p
	if err := p.ownLocal(); err != nil {
		return nil, err
	}
	if t.tool.adopt == "" {
		return p, p.prepare(ctx, t.tool.seed)
	}
	if err := trees.Copy(t.source, p.remote); err != nil {
		return nil, err
	}
	if err := t.handOver(ctx, p.remote); err != nil {
		return nil, err
	}
	return p, p.prepare(ctx, t.tool.adopt)
}

func (t trial) key() pairKey { return pairKey{t.source, t.row.link.host, t.tool} }

// abandon drops the shared pair, whose state a failed run has left unknown.
func (t trial) abandon() {
	if p := t.pairs[t.key()]; p != nil {
		delete(t.pairs, t.key())
		p.retire()
	}
}

// retire ends a pair's use.
func (p *pair) retire() {
	if p.tool.release != "" {
		if err := p.prepare(context.Background(), p.tool.release); err != nil {
			progress("%s may still be running: %v", p.tool.name, err)
		}
	}
	p.spent = append(p.spent, p.dir)
}

// command runs script under the meter, where these need no quotes:
//
//	LOCAL, REMOTE  the trees
//	STATE          a directory for both ends' state, with "local" in it
//	SOCKETS        a directory with a short name
//	RSH, HOST      how to reach the remote
//	SLOW           set unless the link is the LAN
//	SOW            the sow command
func (p *pair) command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.localLog.Shell(), "-c", script)
	cmd.Dir = p.dir
	slow := ""
	if p.row.link != lan {
		slow = "yes"
	}
	cmd.Env = append(os.Environ(),
		"LOCAL="+p.local, "REMOTE="+p.remote, "STATE="+p.state, "SOCKETS="+p.sockets, "SLOW="+slow,
		"RSH=ssh -F "+p.sshConfig(p.row.link.host), "HOST="+p.row.link.host,
		"SOW="+p.sow, "SOW_STATE_DIR="+p.state+"/local", "SOW_CACHE=",
	)
	cmd.Env = slices.Concat(cmd.Env, corpus.PlainGit, p.cacheEnv, p.env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// prepare runs a script untimed, at full speed.
func (p *pair) prepare(ctx context.Context, script string) error {
	if err := runQuietly(p.command(ctx, script)); err != nil {
		return fmt.Errorf("untimed step: %w", err)
	}
	return p.settle(ctx)
}

// settle waits for the remote commands, which may outlast their clients.
func (p *pair) settle(ctx context.Context) error {
	if p.tool.release != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := p.remoteLog.Total(ctx)
	return err
}

// time measures a script over the row's link.
func (p *pair) time(ctx context.Context, script string) (report.Sample, error) {
	return p.measure(ctx, func() (report.Sample, error) {
		return report.Sample{}, runQuietly(p.command(ctx, script))
	})
}

func (p *pair) flush(ctx context.Context) error {
	return runQuietly(exec.CommandContext(ctx, "sync", "-f", p.dir))
}

// measure runs work over the row's link, from a flushed disk, and adds to its
// sample the bytes that crossed and what the meters saw.
func (p *pair) measure(ctx context.Context, work func() (report.Sample, error)) (report.Sample, error) {
	if err := p.flush(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(p.localLog.Reset(), p.remoteLog.Reset()); err != nil {
		return nil, err
	}
	if p.network != nil {
		p.network.SetShape(p.row.link.shape)
		defer p.network.SetShape(relay.Shape{})
		p.network.TakeCounts()
	}
	sample, err := work()
	if err == nil {
		err = p.settle(ctx)
	}
	if err != nil {
		return nil, err
	}
	if p.network != nil {
		time.Sleep(2 * p.row.link.shape.RoundTrip) // Goodbyes are still in flight.
		counts := p.network.TakeCounts()
		sample[report.BytesUp], sample[report.BytesDown] = float64(counts.Up), float64(counts.Down)
		sample[report.Bytes] = float64(counts.Up + counts.Down)
	}
	return sample, p.addUsage(ctx, sample)
}

func (p *pair) addUsage(ctx context.Context, sample report.Sample) error {
	local, err := p.localLog.Total(ctx)
	if _, timed := sample[report.Time]; !timed {
		sample[report.Time] = local.Elapsed.Seconds()
	}
	if err != nil || p.tool.release != "" {
		return err
	}
	if local.Elapsed > 0 {
		sample[report.LocalCPU], sample[report.LocalMemory] = local.CPU.Seconds(), float64(local.PeakBytes)
	}
	remote, err := p.remoteLog.Total(ctx)
	if remote.Elapsed > 0 {
		sample[report.RemoteCPU], sample[report.RemoteMemory] = remote.CPU.Seconds(), float64(remote.PeakBytes)
	}
	return err
}

// timeAndCheck is time for a script that must leave the two trees equal.
func (p *pair) timeAndCheck(ctx context.Context, script string) (report.Sample, error) {
	sample, err := p.time(ctx, script)
	if err != nil {
		return nil, err
	}
	return sample, p.check(ctx)
}

func (p *pair) check(ctx context.Context) (err error) {
	rules := p.tool.rules
	if p.row.corpus == corpus.Ignoring {
		if rules.LeftOut, err = corpus.Ignored(ctx, p.source); err != nil {
			return err
		}
	}
	return rules.Check(p.local, p.remote)
}
