package pullback

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// StatusOptions adjust a status.
type StatusOptions struct {
	// Paths, relative to the workspace, limit the report.
	Paths []string
	// Local reports only what changed here since the last sync, without connecting.
	Local bool
}

// Report is what push and pull would do.
type Report struct {
	Link   string `json:"link"`
	Target Path   `json:"target"`
	// Local means that the remote was not asked.
	Local  bool     `json:"local"`
	ToPush []Change `json:"to_push"`
	ToPull []Change `json:"to_pull"`
	// Problems has the conflicts, the held paths, and what cannot be read.
	Problems []Problem `json:"problems"`
	Withheld []Path    `json:"withheld"`
	// RemoteWithheld is as in a [Result].
	RemoteWithheld []LeftOut `json:"remote_withheld,omitempty"`
	// Frozen has the files that have left the selection, and that either side has edited since.
	Frozen []LeftOut `json:"frozen,omitempty"`
	Notes  []Note    `json:"notes"`
	// Remote is how the remote stands, if the sides are apart or its git has something to pull.
	// While they are apart, a push sends no file, and ToPull has what Merge or Paths would take.
	Remote *link.RemoteState `json:"remote,omitempty"`
}

// comparison is both sides against the baseline.
type comparison struct {
	local *manifest.Node
	// outgoing leaves out the paths that the remote changed too.
	outgoing []manifest.Change
	plan     *plan
}

// compare scans both sides at once.
func (p *puller) compare(ctx context.Context, localOnly bool) (c comparison, err error) {
	c.plan = new(plan)
	scanned := make(chan error, 1)
	scan := p.Scanner(tree.ScanOptions{})
	go func() {
		var err error
		c.local, err = scan(ctx)
		scanned <- err
	}()
	if !localOnly {
		err = p.look(ctx)
	}
	if scanErr := <-scanned; err == nil {
		err = scanErr
	}
	if err == nil && !localOnly {
		err = p.Ledger.CheckRestored(ctx, c.local, p.Result)
	}
	if err == nil && !localOnly {
		c.plan, err = p.forecast(ctx)
	}
	if err == nil {
		err = p.nameWithheld()
	}
	if err != nil {
		return c, err
	}
	if p.apart() {
		return c, nil
	}
	var unsent report.Draft
	if c.outgoing, err = p.Outgoing(c.local, p.selection, &unsent); err != nil {
		return c, err
	}
	p.Result.Notes = append(p.Result.Notes, unsent.Notes...)
	problems := append(p.Result.Problems, unsent.Problems...)
	p.Result.Problems = slices.DeleteFunc(problems, func(problem Problem) bool { return !p.covers(string(problem.Path)) })
	c.outgoing = slices.DeleteFunc(c.plan.Unopposed(c.outgoing), func(change manifest.Change) bool { return !p.covers(change.Path) })
	if p.remote == nil {
		return c, nil
	}
	refused, err := p.refusedCreations(ctx, c.outgoing)
	for _, path := range c.plan.unexplained(refused) {
		p.Result.Problem(path, link.Conflict, "the remote has something there that sow does not carry")
	}
	c.outgoing = manifest.Without(c.outgoing, func(change manifest.Change) bool { return slices.Contains(refused, change.Path) })
	return c, err
}

// forecast plans a pull, and takes note of what it shows.
func (p *puller) forecast(ctx context.Context) (*plan, error) {
	git, err := p.openGit(ctx)
	if err != nil {
		return nil, err
	}
	if git.Check().Apart && !git.Local.Busy() {
		err = p.forecastApart(ctx, git)
	} else {
		err = p.forecastTogether(ctx, git)
	}
	if err != nil || p.remote == nil {
		return new(plan), err
	}
	for _, path := range p.only {
		known := p.remote.Find(path) != nil || p.Baseline.Tree.Find(path) != nil || p.isSecret(path)
		if _, err := os.Lstat(filepath.Join(p.Host.Root, path)); err != nil && !known {
			return nil, fault.New(fault.Failed, "no_match", "neither side has "+quote.Name(path),
				"check the path; it starts at the current directory")
		}
	}
	plan, err := p.plan(ctx)
	if err != nil {
		return nil, err
	}
	return plan, p.remember(plan)
}

// forecastTogether says what git has to carry. It reads the remote's tree unless an unfinished git command forbids a pull.
func (p *puller) forecastTogether(ctx context.Context, git *gitsync.Link) error {
	if blocked, err := p.forecastCommits(ctx, git); err != nil || blocked {
		return err
	}
	notes, err := git.Unpushed(ctx)
	p.Result.GitNotes(notes)
	return err
}

func (p *puller) isSecret(path string) bool {
	return slices.ContainsFunc(p.Link.Settings.Secrets, func(s link.Secret) bool { return manifest.Within(s.Remote, path) })
}

// secretsToPush returns the secrets that a push would send, and notes those that it could not.
func (p *puller) secretsToPush(local bool) ([]Change, error) {
	var result report.Draft
	var err error
	if local {
		p.Secrets.Guess(&result, false)
	} else {
		err = p.Secrets.Preview(&result)
	}
	p.Result.Notes = append(p.Result.Notes, result.Notes...)
	return slices.DeleteFunc(result.Changes, func(c Change) bool { return !p.covers(string(c.Path)) }), err
}

// Status reports what push and pull would do. It changes neither tree.
func Status(ctx context.Context, l *Link, o StatusOptions) (*Report, error) {
	status := &Report{Withheld: []Path{}}
	var mode session.Mode
	if !o.Local {
		// What is wrong with the link is for the operation to report.
		now, err := session.Of(l).Load()
		mode.Connect = err == nil && now.Settings.Access() == link.ReadWrite
	}
	result, err := start(ctx, l, Options{Paths: o.Paths, DryRun: true}, mode, func(p *puller, ctx context.Context) error {
		status.Local = o.Local || p.Settings.Access() != link.ReadWrite
		c, err := p.compare(ctx, status.Local)
		if err != nil {
			return err
		}
		secrets, err := p.secretsToPush(status.Local)
		if err != nil {
			return err
		}
		outgoing := report.Draft{Result: Result{Changes: []Change{}}}
		outgoing.Record(c.outgoing, nil)
		p.Result.Record(c.plan.writes, c.plan.mergedPaths())
		status.ToPush = append(outgoing.Changes, secrets...)
		for _, path := range p.Secrets.Unlisted(report.Home(c.local)).Withheld {
			if p.covers(string(path)) {
				status.Withheld = append(status.Withheld, path)
			}
		}
		status.Frozen, err = p.frozen(ctx, c.local)
		return err
	})
	if err != nil {
		return nil, err
	}
	status.Link, status.Target = result.Link, result.Target
	status.ToPull, status.Problems, status.Notes = result.Changes, result.Problems, result.Notes
	status.Remote, status.RemoteWithheld = result.Remote, result.RemoteWithheld
	return status, nil
}

// Explanation says whether a path is carried, and by which rule.
type Explanation struct {
	Path     Path `json:"path"`
	Selected bool `json:"selected"`
	// Reason is one line for people.
	Reason string `json:"reason"`
	// Source, Line and Pattern name the rule, if there is one.
	Source  Path   `json:"source,omitempty"`
	Line    int    `json:"line,omitempty"`
	Pattern string `json:"pattern,omitempty"`
}

// Why names the rule that decides whether a path, relative to the workspace, is carried. The path need not exist.
func Why(ctx context.Context, l *Link, path string) (*Explanation, error) {
	var why ignore.Reason
	_, err := session.Of(l).Do(ctx, session.Mode{}, func(ctx context.Context, op *session.Operation) error {
		if !manifest.ValidPath(path) {
			return outside(path)
		}
		selection, err := op.Selection(ctx)
		if err != nil {
			return err
		}
		cursor := op.Host.Tree.Root.Cursor()
		defer cursor.Close()
		_, notDir := cursor.Enter(path)
		why = selection.Why(path, notDir == nil)
		return selection.Err()
	})
	if err != nil {
		return nil, err
	}
	return &Explanation{
		Path: Path(path), Selected: why.Verdict.Carried(), Reason: why.String(),
		Source: Path(why.Source), Line: why.Line, Pattern: why.Pattern,
	}, nil
}
