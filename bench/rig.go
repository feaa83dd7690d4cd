package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/meter"
	"github.com/sow/sow/bench/relay"
	"github.com/sow/sow/bench/trees"
	"github.com/sow/sow/internal/test/s3server"
	"github.com/sow/sow/internal/test/sshd"
)

// A link is a way to the remote: an ssh host alias, and how the relay shapes it.
type link struct {
	name, host string
	shape      relay.Shape
}

const (
	directHost  = "direct"
	relayedHost = "relayed"
	roundTrip   = 40 * time.Millisecond
)

var (
	lan  = link{name: "LAN", host: directHost}
	wan  = link{"WAN", relayedHost, relay.Shape{BitsPerSecond: 100e6, RoundTrip: roundTrip}}
	home = link{"home", relayedHost, relay.Shape{BitsPerSecond: 20e6, RoundTrip: roundTrip}}
)

// A rig is all that races share: an sshd with open master connections, the
// relay, scratch space, and the pairs that are already in sync.
type rig struct {
	options
	// scratch holds all runs; sockets has a name short enough for them.
	scratch, sockets    string
	server              *sshd.Server
	relay               *relay.Relay
	store               *s3server.Server // nil until a row needs a cache
	storeRelay          *relay.Relay
	localLog, remoteLog meter.Log
	pairs               map[pairKey]*pair
	pairsMade           int
	packedState         string
	lastRead            string // the source that is in the page cache
	// spent are the trees of finished runs. Removing them would disturb the next
	// timing, so they stay until the end or until the disk is short.
	spent   []string
	closers []func() error
}

// plainPath matches paths that scripts can use unquoted, also through ssh.
var plainPath = regexp.MustCompile(`^/[\w./+-]*$`)

// start leaves r to be closed, also when it fails.
func (r *rig) start(ctx context.Context) (err error) {
	if !plainPath.MatchString(r.cache) || !plainPath.MatchString(r.work) || !plainPath.MatchString(os.TempDir()) {
		return errors.New("-cache, -work and TMPDIR must be paths of only letters, digits and ./+-_: choose others")
	}
	// The corpora's modes, and the remote account's way in, depend on it.
	syscall.Umask(0o022)
	if r.scratch, err = os.MkdirTemp(r.work, "sow-bench-"); err != nil {
		return fmt.Errorf("%w: pass another -work", err)
	}
	if r.sockets, err = os.MkdirTemp("", "bench-"); err != nil {
		return errors.Join(err, os.Remove(r.scratch))
	}
	r.onClose(func() error {
		if r.keep {
			progress("kept %s and %s", r.scratch, r.sockets)
			return nil
		}
		return errors.Join(trees.Remove(r.scratch), os.RemoveAll(r.sockets))
	})
	r.pairs = map[pairKey]*pair{}
	if r.localLog, err = meter.Install(r.scratch + "/local"); err != nil {
		return err
	}
	if r.remoteLog, err = meter.Install(r.scratch + "/remote"); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(r.scratch, 0o755), os.Mkdir(r.scratch+"/sshd", 0o755)); err != nil {
		return err
	}
	return r.startSSH(ctx)
}

func (r *rig) startSSH(ctx context.Context) error {
	// The server outlives an interrupt, for the commands that clean up.
	server, err := sshd.Start(context.WithoutCancel(ctx), sshd.Options{Dir: r.scratch + "/sshd", Shell: r.remoteLog.Shell()})
	if err != nil {
		return err
	}
	r.onClose(server.Close)
	r.server = server
	if err := r.handOver(ctx, string(r.remoteLog)); err != nil {
		return err
	}
	if r.relay, err = relay.Start(fmt.Sprintf("127.0.0.1:%d", server.Port)); err != nil {
		return err
	}
	r.onClose(r.relay.Close)
	for host, port := range map[string]int{directHost: server.Port, relayedHost: r.relay.Port()} {
		config := r.sshConfig(host)
		if err := server.WriteConfig(config+".login", host, port); err != nil {
			return err
		}
		shared := fmt.Sprintf("ControlPath %[1]s.sock\nControlMaster auto\nControlPersist yes\nInclude %[1]s.login\n", config)
		if err := os.WriteFile(config, []byte(shared), 0o600); err != nil {
			return err
		}
		// The master lives until the server or the relay closes.
		if err := runQuietly(exec.CommandContext(ctx, "ssh", "-F", config, host, "true")); err != nil {
			return fmt.Errorf("log in to the benchmark's sshd: %w", err)
		}
	}
	return nil
}

// handOver gives a tree to the remote's account, which is not this one under
// root. What it owns already keeps its ctime.
func (r *rig) handOver(ctx context.Context, tree string) error {
	if r.server.UID == os.Geteuid() {
		return nil
	}
	uid, owner := fmt.Sprint(r.server.UID), fmt.Sprintf("%d:%d", r.server.UID, r.server.GID)
	return runQuietly(exec.CommandContext(ctx, "find", tree, "!", "-uid", uid, "-exec", "chown", "-h", owner, "{}", "+"))
}

func (r *rig) sshConfig(host string) string { return filepath.Join(r.sockets, host) }

// build compiles commands of this module, as a release does, into one directory.
func (r *rig) build(ctx context.Context, commands ...string) (dir string, err error) {
	dir = filepath.Join(r.scratch, "bin")
	return dir, buildInto(ctx, dir, commands)
}

func buildInto(ctx context.Context, dir string, commands []string, flags ...string) error {
	progress("building %s", strings.Join(commands, " and "))
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w", "-o", dir+"/")
	cmd.Args = append(cmd.Args, flags...)
	for _, command := range commands {
		cmd.Args = append(cmd.Args, "github.com/sow/sow/cmd/"+command)
	}
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := runQuietly(cmd); err != nil {
		return fmt.Errorf("build %s (run bench in sow's checkout): %w", commands[0], err)
	}
	return nil
}

func (r *rig) corpora(c *corpus.Corpus) corpus.Cache {
	cache := corpus.Cache{Dir: r.cache, Building: func(name string) { progress("preparing corpus %s", name) }}
	if c == r.userCorpus || c == corpus.Self {
		cache.Dir = r.scratch
	}
	return cache
}

// makeRoom removes the spent trees if the largest run might not fit.
func (r *rig) makeRoom() error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(r.scratch, &disk); err != nil {
		return err
	}
	bytesShort, inodesShort := disk.Bavail*uint64(disk.Bsize) < 12<<30, disk.Files > 0 && disk.Ffree < 2_500_000
	if r.keep || len(r.spent) == 0 || !bytesShort && !inodesShort {
		return nil
	}
	progress("the disk is short: removing finished runs, which may slow the next")
	for ; len(r.spent) > 0; r.spent = r.spent[1:] {
		if err := trees.Remove(r.spent[0]); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) onClose(closer func() error) { r.closers = append(r.closers, closer) }

func (r *rig) close() (err error) {
	for _, p := range r.pairs {
		p.retire()
	}
	for _, closer := range slices.Backward(r.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// runQuietly runs cmd; a failure quotes the end of what it printed.
func runQuietly(cmd *exec.Cmd) error {
	// A daemon that cmd starts may hold the pipe open.
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out[max(0, len(out)-1000):])))
	}
	return nil
}
