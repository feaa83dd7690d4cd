package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// Outcome is what a commit did.
type Outcome struct {
	steps []step
	// Problems are the changes that were not made.
	Problems []delta.Problem
	// Emptied are those of the problems' paths whose old version was removed, before the new one failed.
	Emptied []string
}

// Changes returns all that the transaction was given, moves aside, sorted.
func (o Outcome) Changes() []manifest.Change {
	changes := make([]manifest.Change, len(o.steps))
	for i := range o.steps {
		changes[i] = o.steps[i].Change
	}
	return changes
}

// Halfway reports whether found is what a kill leaves of a change between a directory
// and something else, which alone takes two steps: the old one is gone, and the new one not there yet.
func Halfway(c manifest.Change, found manifest.Entry) bool {
	return found.Kind == manifest.Absent && (c.MakesDir() && c.Old.IsLeaf() || c.RemovesDir() && c.New.IsLeaf())
}

type committer struct {
	*Txn
	// to stands where paths change, and from where their files are staged.
	to, from *rootfs.Cursor
	listings map[string][]string
	// occupied holds the directories that must stay, and unmade the paths below which nothing can be made.
	occupied, unmade map[string]bool
	problems         []delta.Problem
	// emptied are the steps whose old version was removed to make way for another kind of thing.
	emptied []*step
	// newDirs has the directories to be made, by their paths in lower case, once that is needed.
	newDirs map[string]string
	// moved are the moves that were made.
	moved []directoryMove
	mount mountCheck
	// nextCache is the hash cache with the applied steps, if there are any.
	nextCache *manifest.Node
}

// Commit makes the staged changes durable, in an order that leaves each path
// old or new at every moment: verify the old versions, flush, swap them out to the
// keeper, flush. A path that fails is a problem, and the rest go on. An error means
// that some changes may have been made.
func (t *Txn) Commit(ctx context.Context) (Outcome, error) {
	slices.SortFunc(t.steps, func(a, b step) int { return manifest.ComparePaths(a.Path, b.Path) })
	c := &committer{
		Txn: t, to: t.Root.Cursor(), from: t.Root.Cursor(),
		listings: map[string][]string{}, occupied: map[string]bool{}, unmade: map[string]bool{},
	}
	defer c.to.Close()
	defer c.from.Close()
	phases := []func() error{
		c.verify, c.sweepEarlier, c.flushStaged, t.early.wait, ctx.Err,
		c.move, c.rename, c.remove, c.swap, c.place, c.setAttributes, c.finish,
	}
	for _, phase := range phases {
		if err := phase(); err != nil {
			t.Touch("")
			return Outcome{}, err
		}
		// Directories may have moved from under the cursors.
		c.to.Close()
		c.from.Close()
	}
	return c.conclude(), nil
}

// inParallel does work for each of the steps that due picks, and records those that fail.
func (c *committer) inParallel(due func(*step) bool, work func(*committer, *step) error) error {
	var steps []*step
	for i := range c.steps {
		if due(&c.steps[i]) {
			steps = append(steps, &c.steps[i])
		}
	}
	for i, err := range c.attempt(steps, delta.Workers(), work) {
		if err := c.fail(steps[i], err); err != nil {
			return err
		}
	}
	return nil
}

// attempt returns the result of work for each of some steps, none of which may
// depend on another. work is given a committer whose cursors are its own.
func (c *committer) attempt(steps []*step, workers int, work func(*committer, *step) error) []error {
	const fewest, most = 8, 64
	batch := min(max(len(steps)/workers, fewest), most)
	errs := make([]error, len(steps))
	var group errgroup.Group
	group.SetLimit(workers)
	for from := 0; from < len(steps); from += batch {
		group.Go(func() error {
			own := &committer{Txn: c.Txn, to: c.Root.Cursor(), from: c.Root.Cursor()}
			defer own.to.Close()
			defer own.from.Close()
			for i := from; i < min(from+batch, len(steps)); i++ {
				errs[i] = work(own, steps[i])
			}
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// fail records that a step was not made. It returns err if no other could be either.
func (c *committer) fail(s *step, err error) error {
	if err == nil {
		return nil
	}
	if rootfs.Exhausted(err) {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	problem := delta.Problem{Path: s.Path}
	switch {
	case errors.Is(err, errDatabaseBusy):
		problem.Trouble = delta.Busy
	case errors.Is(err, errSourceChanged):
		problem.Trouble, problem.Detail = delta.Unstable, err.Error()
	case errors.Is(err, ErrConflict), errors.Is(err, errUnstable), errors.Is(err, fs.ErrExist), rootfs.Missing(err):
		problem.Trouble = delta.Conflict
	default:
		problem.Trouble, problem.Detail = delta.Unwritable, delta.Detail(err)
	}
	s.state, c.problems = failed, append(c.problems, problem)
	c.block(s.Path, s.MakesDir())
	return nil
}

func (c *committer) block(path string, below bool) {
	if below {
		c.unmade[path] = true
	}
	for dir := range manifest.Ancestors(path) {
		c.occupied[dir] = true
	}
}

// finish flushes what was applied, and meanwhile works out the hash cache that follows from it.
func (c *committer) finish() error {
	var flushing errgroup.Group
	flushing.Go(c.flushApplied)
	if c.Keeper != nil {
		flushing.Go(c.Keeper.Sync)
	}
	c.stampMoved()
	var done []int32
	for i := range c.steps {
		if c.steps[i].state == applied {
			done = append(done, int32(i))
		}
	}
	if len(done) > 0 {
		c.nextCache = manifest.ApplyEach(c.Cached(), len(done), func(i int) (*manifest.Change, *manifest.Stat) {
			s := &c.steps[done[i]]
			return &s.Change, &s.stat
		})
	}
	return flushing.Wait()
}

// conclude adds what was written to the hash cache, so that the next scan need not read it.
func (c *committer) conclude() Outcome {
	for i := range c.steps {
		if s := &c.steps[i]; s.state != applied {
			c.Touch(s.Path)
		}
	}
	outcome := Outcome{steps: c.steps, Problems: c.problems}
	if c.nextCache != nil {
		c.remember(c.nextCache, true)
	}
	for _, s := range c.emptied {
		if s.state != applied {
			outcome.Emptied = append(outcome.Emptied, s.Path)
		}
	}
	c.steps = nil
	return outcome
}
