package authorship

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/git/githead"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// Incoming are the remote's changes, to be checked for discards.
type Incoming struct {
	// Steps are sorted, and planned against Local.
	Steps []manifest.Step
	Local *manifest.Node
	// Waiting has the sorted changes that were found to discard work before. They wait on, even if it has been committed since.
	Waiting []manifest.Change
	// Settling has those wait although they prove to be renames. The pull that named them may have seen only half.
	Settling bool
	// Unstaged reports that git's index is known to have HEAD's version of a path. It spares running git.
	Unstaged func(path string) bool
	// Fetch gets the new content of sorted changes, and Fetched returns what of that has arrived. If they
	// are nil, only a removal, or the committed version itself, is found to discard work.
	Fetch   func(context.Context, []manifest.Change) error
	Fetched func(manifest.Entry) ([]byte, bool)
}

// Fate is what the remote's changes do to this side's uncommitted work.
type Fate struct {
	// Discarded has the paths at which they throw it away.
	Discarded map[string]bool
	// Renamed has the files in which they take it to another path.
	Renamed []manifest.Move
}

// Judge returns the fate of this side's uncommitted work.
func (r Records) Judge(ctx context.Context, in Incoming) (Fate, error) {
	s := &search{Records: r, Incoming: in, checkout: githead.Open(ctx, r.Tree.Root.Path)}
	s.Discarded, s.works = map[string]bool{}, map[string]*decide.Work{}
	s.readLog = sync.OnceValue(r.Pulled.Refresh)
	defer s.checkout.Close()
	suspects, err := s.suspects()
	if err == nil && len(suspects) > 0 {
		err = s.judge(ctx, suspects)
	}
	if err == nil && len(s.Discarded) > 0 {
		err = s.excuseRenames(ctx)
	}
	return s.Fate, err
}

type search struct {
	Records
	Incoming
	Fate
	checkout *githead.Checkout
	// works has the work at each path that was asked about.
	works map[string]*decide.Work
	// readLog refreshes Pulled, once.
	readLog func() error
}

func (s *search) fetched(version manifest.Entry) ([]byte, bool) {
	if s.Fetched == nil {
		return nil, false
	}
	return s.Fetched(version)
}

// fetch gets the small files among the new versions of changes.
func (s *search) fetch(ctx context.Context, changes []manifest.Change) error {
	if s.Fetch == nil {
		return nil
	}
	return s.Fetch(ctx, slices.DeleteFunc(slices.Clone(changes), func(c manifest.Change) bool { return c.New.Size > store.MaxFile }))
}

func (s *search) waits(step manifest.Step) bool {
	at, ok := manifest.Search(s.Waiting, step.Path)
	return ok && s.Waiting[at] == step.Change
}

// suspects returns the steps that only git can clear. Most pulls have none.
func (s *search) suspects() ([]manifest.Step, error) {
	var suspects []manifest.Step
	for _, step := range s.Steps {
		arrives := step.Action == manifest.Take || step.Action == manifest.Clash
		if !arrives || !step.Old.IsLeaf() && !step.New.IsLeaf() {
			continue
		}
		if s.waits(step) {
			s.Discarded[step.Path] = true
			continue
		}
		cleared, err := s.clearedByIndex(step)
		if err != nil {
			return nil, err
		}
		if !cleared {
			suspects = append(suspects, step)
		}
	}
	return suspects, nil
}

// clearedByIndex reports that the step discards nothing, as far as that shows without running git.
func (s *search) clearedByIndex(step manifest.Step) (bool, error) {
	if !s.checkout.Covers(step.Path) {
		return true, nil
	}
	committed, known := s.checkout.Staged(step.Path)
	switch tracked := committed.ID != ""; {
	case !known || !s.Unstaged(step.Path):
		return false, nil
	case !tracked && step.New.IsLeaf():
		return true, nil
	case tracked && s.checkedOut(step, committed):
		return true, nil
	}
	if err := s.readLog(); err != nil {
		return false, err
	}
	isCommitted := func(version manifest.Entry) bool {
		if committed.ID == "" {
			return !version.IsLeaf()
		}
		content, ok := s.content(step.Path, version)
		return ok && version.Exec == committed.Exec && gitcmd.Blob{ID: committed.ID}.Holds(bytes.NewReader(content), int64(len(content)))
	}
	h := s.history(step.Path, step.Old, s.Pulled.Lineage(step.Path).Changes)
	return isCommitted(step.Old) || isCommitted(h.LastOwn()), nil
}

// checkedOut reports that the local file is the baseline's, and untouched since git wrote or read it.
func (s *search) checkedOut(step manifest.Step, entry gitcmd.IndexEntry) bool {
	n := s.Local.Find(step.Path)
	return n != nil && n.Kind == manifest.File && n.Same(step.Old) && n.Exec == entry.Exec && entry.Describes(n.Size, n.Stat.Mtime)
}

// judge compares the steps with what HEAD has.
func (s *search) judge(ctx context.Context, steps []manifest.Step) error {
	var toRead []manifest.Change
	for _, step := range steps {
		work, err := s.work(step)
		if err != nil {
			return err
		}
		if work.NeedsText(step.New) {
			toRead = append(toRead, step.Change)
		}
	}
	if err := s.fetch(ctx, toRead); err != nil {
		return err
	}
	for _, step := range steps {
		if s.works[step.Path].DiscardedBy(step.New) {
			s.Discarded[step.Path] = true
		}
	}
	return nil
}

// work returns this side's uncommitted work at a step's path, or nil.
func (s *search) work(step manifest.Step) (*decide.Work, error) {
	if work, known := s.works[step.Path]; known {
		return work, nil
	}
	err := s.readLog()
	var head githead.Version
	committed := func(version manifest.Entry) ([]byte, bool) { return head.Content, version.Hash == head.Hash }
	past := s.Pulled.Lineage(step.Path)
	h := s.history(step.Path, step.Old, past.Changes, committed, s.fetched)
	sizes := []int64{step.New.Size}
	if !step.New.IsLeaf() {
		sizes = []int64{step.Old.Size, h.LastOwn().Size}
	}
	// Until a rename is committed, HEAD has the file under an earlier name.
	for _, name := range past.Names {
		if err == nil && head.ID == "" {
			head, err = s.checkout.Head(name, sizes...)
		}
	}
	h.Head = head.Entry
	// A filter may make the working file unlike its blob.
	if entry, _ := s.checkout.Staged(step.Path); entry.ID == head.ID && s.checkedOut(step, entry) {
		h.Head = step.Old
	}
	// An undo that came too late to take HEAD back left a difference that is nobody's work.
	if !s.Pulled.Undone(manifest.Change{Path: step.Path, Old: step.Old, New: h.Head}) {
		s.works[step.Path] = h.Work(step.Have)
	}
	return s.works[step.Path], err
}

// excuseRenames takes the removed files out of the discards that arrive under another name.
func (s *search) excuseRenames(ctx context.Context) (err error) {
	var removed []decide.Removal
	var added []manifest.Change
	for _, step := range s.Steps {
		switch discards := s.Discarded[step.Path]; {
		case s.Settling && s.waits(step):
		case discards && !step.New.IsLeaf():
			work, err := s.work(step)
			if err != nil {
				return err
			}
			removed = append(removed, decide.Removal{Change: step.Change, Work: work})
		case !discards && step.New.IsLeaf() && !step.Old.IsLeaf() && step.Action != manifest.Clash && step.Action != manifest.Skip:
			added = append(added, step.Change)
		}
	}
	s.Renamed = decide.Renames(removed, added, func() func(manifest.Entry) (string, bool) {
		err = s.fetch(ctx, added)
		return textFrom(s.fetched, func(version manifest.Entry) ([]byte, bool) {
			at := slices.IndexFunc(removed, func(r decide.Removal) bool { return r.Old == version })
			if at < 0 {
				return nil, false
			}
			return s.content(removed[at].Path, version)
		})
	})
	for _, move := range s.Renamed {
		delete(s.Discarded, move.From)
	}
	return err
}
