// Package doctor checks what sow needs on both sides, and gives the fix for what is missing.
package doctor

import (
	"cmp"
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// Status is how a check came out.
type Status string

// The outcomes of a check.
const (
	OK      Status = "ok"
	Warning Status = "warning" // sow works, but not all of it
	Failed  Status = "failed"
)

// Check is one finding.
type Check struct {
	// Target is empty for this machine.
	Target link.Path `json:"target,omitempty"`
	// Name is state, config, git, disk, watch_limit, credentials, reachability or agent.
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Detail may hold remote text.
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Report holds the checks, in the order in which they were made.
type Report struct {
	Checks []Check `json:"checks"`
}

// Healthy reports whether no check failed.
func (r *Report) Healthy() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Status == Failed })
}

// Options say what to check.
type Options struct {
	// Link finds the workspace. Its Name, if set, is a link's name or any target; if not, every link is checked.
	Link seed.LinkOptions
	// DryRun leaves out the check of the agent, which installs it.
	DryRun bool
}

// Run makes the checks. What it finds wrong is in the report: an error means that the request was.
func Run(ctx context.Context, o Options) (*Report, error) {
	stateDir, w, err := session.Options{Dir: o.Link.Dir, StateDir: o.Link.StateDir}.Locate()
	if err != nil && !fault.Is(err, link.CodeNoLink) {
		return nil, err
	}
	o.Link.Dir = cmp.Or(w.Root, o.Link.Dir)
	r := new(Report)
	local := side{report: r}
	if !local.checkHost(ctx, o.Link, stateDir, w) {
		return r, nil
	}
	links, err := open(o.Link, w)
	if err != nil && fault.From(err).Class == fault.Usage {
		return nil, err
	}
	if err != nil {
		local.fail("state", err)
	}
	for _, l := range links {
		remote := side{report: r, target: link.Path(l.Target()), directories: local.directories}
		remote.checkRemote(ctx, session.Of(l), o.DryRun)
		l.Close()
	}
	return r, fault.Typed(ctx.Err())
}

func open(o seed.LinkOptions, w registry.Workspace) ([]*link.Link, error) {
	if o.Name == "" && len(w.Names()) == 0 {
		return nil, nil
	}
	if o.Name == "" {
		return seed.OpenAll(o)
	}
	if _, err := w.Choose(o.Name); err == nil {
		l, err := seed.Open(o)
		if err != nil {
			return nil, err
		}
		return []*link.Link{l}, nil
	}
	target := o.Name
	o.Name = ""
	return seed.JoinAll(o, target)
}

// side is one machine under examination.
type side struct {
	report *Report
	target link.Path
	// directories is how many a watch of the workspace has to follow, or 0 if there is no workspace.
	directories int
}

func (s *side) add(name string, status Status, detail, fix string) {
	s.report.Checks = append(s.report.Checks, Check{Target: s.target, Name: name, Status: status, Detail: detail, Fix: fix})
}

func (s *side) fail(name string, err error) { s.add(name, Failed, err.Error(), fault.From(err).Next) }
