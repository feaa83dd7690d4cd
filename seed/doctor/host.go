package doctor

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/seed"
)

// checkHost checks this machine, and reports whether links can be opened on it.
func (s *side) checkHost(ctx context.Context, o seed.LinkOptions, stateDir string, w registry.Workspace) bool {
	usable, root := true, w.Root
	if err := writable(stateDir); err != nil {
		s.add("state", Failed, err.Error(), "make "+quote.Name(stateDir)+" a directory that you can write, or set SOW_STATE_DIR to one")
		usable = false
	} else {
		s.add("state", OK, quote.Name(stateDir), "")
	}
	if _, err := config.Load(root, o.Settings.Config); err != nil {
		s.fail("config", err)
		usable = false
	}
	// Any other directory may be a home, or the root, and take minutes to scan.
	if _, isCheckout := gitcmd.At(root); usable && (isCheckout || o.Name != "" || len(w.Names()) > 0) {
		s.countDirectories(ctx, o)
	}
	s.checkMachine(probeHost(ctx, root))
	s.checkDisk(probeHost(ctx, stateDir)["disk"], "sow's state")
	return usable
}

func probeHost(ctx context.Context, dir string) machine {
	// What the script could not say is reported by the check that needs it.
	output, _ := exec.CommandContext(ctx, "/bin/sh", "-c", probe(dir)).Output()
	return parseMachine(output)
}

func writable(dir string) error {
	if err := durable.MkdirAll(dir); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "doctor")
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// countDirectories scans the workspace, without hashing it.
func (s *side) countDirectories(ctx context.Context, o seed.LinkOptions) {
	l, err := seed.Unlinked(o)
	if err == nil {
		defer l.Close()
		_, err = session.Of(l).Do(ctx, session.Mode{}, func(ctx context.Context, op *session.Operation) error {
			local, err := op.Scanner(tree.ScanOptions{Lazy: true})(ctx)
			if err != nil {
				return err
			}
			s.directories = 1
			for range local.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Dir }) {
				s.directories++
			}
			return nil
		})
	}
	if err != nil {
		s.fail("state", err)
	}
}
