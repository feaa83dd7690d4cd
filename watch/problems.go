package watch

import (
	"cmp"
	"slices"
	"time"

	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/seed"
)

// standing is a problem that batch after batch has had.
type standing struct {
	link.Problem
	since time.Time
	told  bool
}

// keepProblems replaces the flow's problems, and plans another try for those that may pass by themselves.
func (f *flow) keepProblems(problems []link.Problem, now time.Time) {
	known := f.problems
	f.problems = make(map[link.Problem]*standing, len(problems))
	for _, p := range problems {
		key := link.Problem{Path: p.Path, Cause: p.Cause}
		s := cmp.Or(known[key], &standing{since: now})
		s.Problem, f.problems[key] = p, s
		if p.Cause == link.Unstable || p.Cause == link.Unwritable || p.Cause == link.Busy {
			f.retryAt = now.Add(retryPaths)
		}
	}
}

// patience returns how long a problem may take to pass before the user hears of it.
func (r *runner) patience(f *flow, cause link.Cause) time.Duration {
	switch {
	case cause == link.Unstable:
		return 2 * retryPaths
	case cause == link.Conflict && f == &r.push && r.pulls():
		// The next pull may merge it.
		return retryPaths
	}
	return 0
}

// reportProblems names each problem once for as long as it stands, and a path that both flows have trouble with only once.
func (r *runner) reportProblems() {
	var due []link.Problem
	told := map[link.Path]bool{}
	for _, f := range []*flow{&r.pull, &r.push} {
		for p, s := range f.problems {
			if !s.told && time.Since(s.since) >= r.patience(f, p.Cause) {
				s.told = true
				if !told[p.Path] {
					due = append(due, s.Problem)
				}
			}
			told[p.Path] = told[p.Path] || s.told
		}
	}
	if len(due) > 0 {
		slices.SortFunc(due, func(a, b link.Problem) int { return manifest.ComparePaths(string(a.Path), string(b.Path)) })
		r.attend(due, []link.Note{})
	}
}

func (r *runner) attend(problems []link.Problem, notes []link.Note) {
	r.emit(Event{Kind: Attention, Result: &seed.Result{
		Link: r.link.Name(), Target: link.Path(r.link.Target()), Changes: []link.Change{}, Problems: problems, Notes: notes,
	}})
}
