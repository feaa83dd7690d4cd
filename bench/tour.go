package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/test/podman"
	"github.com/sow/sow/pullback"
	api "github.com/sow/sow/seed"
)

// A stop is one command of a tour, which takes a new link through all of them.
type stop struct {
	name string
	// edits is the direction of the edits that come before it, or empty.
	edits direction
	// args are the command's, and call is the same through the Go API.
	args string
	call func(context.Context, *api.Link) error
	// apart means that the trees must differ after it. Otherwise they must be equal.
	apart bool
}

// with binds an API function to its options, and drops its result.
func with[O, R any](call func(context.Context, *api.Link, O) (R, error), options O) func(context.Context, *api.Link) error {
	return func(ctx context.Context, l *api.Link) error {
		_, err := call(ctx, l, options)
		return err
	}
}

const watchStop = "watch"

var stops = []stop{
	{name: "seed", args: "seed . $TARGET $FLAGS", call: with(api.Seed, api.Options{})},
	{name: "no change", args: "push", call: with(api.Push, api.Options{})},
	{name: "push", edits: push, args: "push", call: with(api.Push, api.Options{})},
	{name: "status", edits: pull, args: "status", call: with(pullback.Status, pullback.StatusOptions{}), apart: true},
	{name: "diff", args: "diff", call: with(pullback.Diff, pullback.DiffOptions{}), apart: true},
	{name: "pull", args: "pull", call: with(pullback.Pull, pullback.Options{})},
	{name: "undo", args: "undo", call: with(pullback.Undo, pullback.UndoOptions{}), apart: true},
	{name: "pull again", args: "pull", call: with(pullback.Pull, pullback.Options{})},
	{name: "exec", args: "exec -- true", call: func(ctx context.Context, l *api.Link) error {
		return errors.Join(with(api.Push, api.Options{})(ctx, l), with(api.Exec, api.ExecOptions{Args: []string{"true"}})(ctx, l))
	}},
	{name: "pack", args: "pack -o /dev/null", call: func(ctx context.Context, l *api.Link) error {
		_, err := api.Pack(ctx, l, io.Discard, api.PackOptions{})
		return err
	}},
}

func stopNames() []string {
	var names []string
	for _, s := range stops {
		names = append(names, s.name)
	}
	return append(names, watchStop)
}

// A route is how a tour reaches its remote.
type route struct {
	target   string
	settings api.Settings
}

// A guide takes a pair on a tour.
type guide func(context.Context, *pair, route) (report.Sample, error)

// tourRows time every command on every transport, as a command and through the Go API.
func tourRows() []row {
	var rows []row
	for _, c := range []struct {
		name, title string
		corpus      *corpus.Corpus
	}{{"small", "20 files, --all", corpus.Small}, {"ignoring", "A checkout with deep .gitignore files", corpus.Ignoring}} {
		for _, t := range []struct {
			name  string
			needs []string
			on    func(guide) work
		}{{"local", nil, toDirectory}, {"ssh", nil, overSSH}, {"podman", podman.Needs, toContainer}, {"sprite", nil, toSprite}} {
			user := &tool{name: sow.name, family: sow.family, needs: t.needs, watch: sow.watch, steps: stopNames()}
			rows = append(rows, row{
				name: "tour-" + c.name + "-" + t.name, title: c.title, link: link{name: t.name, host: directHost}, corpus: c.corpus,
				entrants: []entrant{{name: "command", tool: user, work: t.on(byCommand)}, {name: "Go API", tool: user, work: t.on(byAPI)}},
			})
		}
	}
	return rows
}

func toDirectory(g guide) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) { return g(ctx, p, route{target: p.remote}) })
}

func overSSH(g guide) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		return g(ctx, p, route{directHost + ":" + p.remote, api.Settings{RSH: "ssh -F " + p.sshConfig(directHost), RemoteState: p.state + "/remote"}})
	})
}

func toContainer(g guide) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		root := p.dir + "/container"
		if err := podman.Furnish(root); err != nil {
			return nil, err
		}
		container, err := podman.Start(root)
		if err != nil {
			return nil, err
		}
		defer container.Close()
		p.remote = root + "/root/workspace"
		return g(ctx, p, route{target: "podman://" + container.Name + "/root/workspace"})
	})
}

func toSprite(g guide) work {
	return onSprite(func(ctx context.Context, p *pair, sim simulator) (report.Sample, error) {
		// The Go API reads this process's environment. Nothing sets it back, so nothing can reach the real service.
		for name, value := range sim.env {
			if err := os.Setenv(name, value); err != nil {
				return nil, err
			}
		}
		return g(ctx, p, route{target: "sprite://" + spriteName})
	})
}

// tour times run at each stop, and checks what it left.
func (p *pair) tour(ctx context.Context, run func(stop) error) (report.Sample, error) {
	sample := report.Sample{}
	for _, s := range stops {
		if s.edits != "" {
			from, _, _ := p.ends(s.edits)
			if err := p.edit(ctx, editSpread, from); err != nil {
				return nil, err
			}
		}
		if err := p.flush(ctx); err != nil {
			return nil, err
		}
		start := time.Now()
		if err := run(s); err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		sample[report.Step(s.name)] = time.Since(start).Seconds()
		if err := p.check(ctx); err == nil && s.apart {
			return nil, fmt.Errorf("%s: the remote's edits are here", s.name)
		} else if err != nil && !s.apart {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return sample, nil
}

func byCommand(ctx context.Context, p *pair, r route) (report.Sample, error) {
	flags := []string{fmt.Sprint("--all=", p.row.corpus != corpus.Ignoring)}
	if r.settings.RSH != "" {
		flags = append(flags, sowLink)
	}
	if err := p.ownLocal(); err != nil {
		return nil, err
	}
	expand := strings.NewReplacer("$TARGET", r.target, "$FLAGS", strings.Join(flags, " "))
	sample, err := p.tour(ctx, func(s stop) error {
		return runQuietly(p.command(ctx, "$SOW -C $LOCAL "+expand.Replace(s.args)+" >/dev/null"))
	})
	if err == nil {
		sample[report.Step(watchStop)], err = p.timeFewSaves(ctx)
	}
	return sample, err
}

// timeFewSaves returns the median time that a remote save takes to come home in a watch.
func (p *pair) timeFewSaves(ctx context.Context) (float64, error) {
	const few = 9
	files, err := spread(p.remote)
	if err != nil {
		return 0, err
	}
	running, err := startWatcher(p.command(ctx, p.tool.watch))
	if err != nil {
		return 0, err
	}
	latencies, err := p.timeSaves(ctx, pull, files[:min(few, len(files))])
	if err = errors.Join(err, p.localLog.Interrupt(), running.wait()); err != nil {
		return 0, err
	}
	return report.Percentile(latencies, 50), nil
}

// byAPI keeps one link open, and so one connection, as a program would.
func byAPI(ctx context.Context, p *pair, r route) (report.Sample, error) {
	options := api.LinkOptions{StateDir: p.state + "/local"}
	if err := errors.Join(p.ownLocal(), p.buildAgent(ctx, options)); err != nil {
		return nil, err
	}
	options.Dir, options.Settings = p.local, r.settings
	options.Settings.All = p.row.corpus != corpus.Ignoring
	l, err := api.Join(options, r.target)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return p.tour(ctx, func(s stop) error { return s.call(ctx, l) })
}

// buildAgent seeds an empty directory elsewhere. This program has no agent beside it, so its first seed compiles one.
func (p *pair) buildAgent(ctx context.Context, options api.LinkOptions) error {
	options.Dir = filepath.Join(p.dir, "empty")
	options.Settings = api.Settings{RSH: "ssh -F " + p.sshConfig(directHost), RemoteState: p.state + "/elsewhere"}
	if err := os.Mkdir(options.Dir, 0o755); err != nil {
		return err
	}
	l, err := api.Join(options, directHost+":"+p.dir+"/elsewhere")
	if err != nil {
		return err
	}
	defer l.Close()
	return with(api.Seed, api.Options{})(ctx, l)
}
