package watch

import (
	"slices"
	"time"

	"github.com/sow/sow/internal/report"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/seed"
)

// standing is a problem that batch after batch has had.
type standing struct {
	since time.Time
	told  bool
}

// keepProblems replaces the flow's problems, and plans another try for those that may pass by themselves.
func (f *flow) keepProblems(problems []report.Problem, now time.Time) {
	known := map[report.Problem]*standing{}
	for p, s := range f.problems {
		known[withoutDetail(p)] = s
	}
	f.problems = make(map[report.Problem]*standing, len(problems))
	for _, p := range problems {
		if known[withoutDetail(p)] == nil {
			known[withoutDetail(p)] = &standing{since: now}
		}
		if f.problems[p] = known[withoutDetail(p)]; p.Cause == report.Unstable || p.Cause == report.Unwritable {
			f.retryAt = now.Add(retryPaths)
		}
	}
}

func withoutDetail(p report.Problem) report.Problem {
	return report.Problem{Path: p.Path, Cause: p.Cause}
}

// patience returns how long a problem may take to pass before the user hears of it.
func (r *runner) patience(f *flow, cause report.Cause) time.Duration {
	switch {
	case cause == report.Unstable:
		return 2 * retryPaths
	case cause == report.Conflict && f == &r.push && r.pulls():
		// The next pull may merge it.
		return retryPaths
	}
	return 0
}

// reportProblems names each problem once for as long as it stands, and a path that both flows have trouble with only once.
func (r *runner) reportProblems() {
	var due []report.Problem
	told := map[report.Path]bool{}
	for _, f := range []*flow{&r.pull, &r.push} {
		for p, s := range f.problems {
			if !s.told && time.Since(s.since) >= r.patience(f, p.Cause) {
				if s.told = true; !told[p.Path] {
					due = append(due, p)
				}
			}
			told[p.Path] = told[p.Path] || s.told
		}
	}
	if len(due) > 0 {
		slices.SortFunc(due, func(a, b report.Problem) int { return manifest.ComparePaths(string(a.Path), string(b.Path)) })
		r.attend(due, []report.Note{})
	}
}

func (r *runner) attend(problems []report.Problem, notes []report.Note) {
	r.emit(Event{Kind: Attention, Result: &seed.Result{
		Link: r.Link.Name, Target: report.Path(r.Link.Target), Changes: []report.Change{}, Problems: problems, Notes: notes,
	}})
}
