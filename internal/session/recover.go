package session

import (
	"context"
	"maps"
	"slices"

	"github.com/sow/sow/internal/journal"
	"github.com/sow/sow/internal/link"
	"github.com/sow/sow/internal/report"
	"github.com/sow/sow/internal/store"
	"github.com/sow/sow/manifest"
)

// intended returns the changes of the open intents on one side, sorted, with the version that each leaves on its receiver.
func (s *Session) intended(local bool) (changes []manifest.Change, written map[string]manifest.Entry) {
	written = map[string]manifest.Entry{}
	for _, intent := range s.open {
		if intent.Local != local {
			continue
		}
		changes = append(changes, intent.Changes...)
		for _, c := range slices.Concat(intent.Changes, intent.Writes) {
			written[c.Path] = c.New
		}
	}
	manifest.Sort(changes)
	return changes, written
}

// settleLocal closes the intent of a pull, resolve or undo that was killed: a
// path that holds what was to be written advances, and the rest stay.
func (s *Session) settleLocal(ctx context.Context) error {
	if len(s.open) == 0 || !s.open[len(s.open)-1].Local {
		return nil
	}
	changes, written := s.intended(true)
	found, err := s.Tree.Peek(ctx, s.Baseline.Tree, PathsOf(changes))
	if err == nil {
		err = s.Tree.Root.SyncAll()
	}
	if err != nil {
		return err
	}
	made := func(c manifest.Change) bool { return found.At(c.Path).Same(written[c.Path]) }
	if last := s.open[len(s.open)-1]; last.Generation != s.Baseline.Generation && !slices.ContainsFunc(last.Writes, made) {
		// Nothing shows that the remote entered the new generation. The intent stays open until it is asked.
		return nil
	}
	return s.Settle(manifest.Without(changes, func(c manifest.Change) bool { return !made(c) }))
}

// Settle commits sorted changes to the baseline that no generation of the
// remote's vouches for. A snapshot keeps them safe from damage to the journal.
func (s *Session) Settle(changes []manifest.Change) error {
	if err := s.Advance(changes); err != nil {
		return err
	}
	return s.Baseline.Snapshot()
}

// SettleRemote closes the intent of a push that was killed, if there is one,
// for an operation that is otherwise offline.
func (s *Session) SettleRemote(ctx context.Context, result *report.Result) error {
	if !s.Interrupted() {
		return nil
	}
	_, err := s.Ready(ctx, Purpose{Yes: true}, result)
	return err
}

func (s *Session) settleRemote() error {
	if !s.Interrupted() {
		return nil
	}
	changes, _ := s.intended(false)
	// A new generation first, so that the killed run's agent can commit nothing after the look.
	if err := s.Begin(link.Intent{}); err != nil {
		return err
	}
	found, err := s.Peek(PathsOf(changes))
	if err != nil {
		return err
	}
	missed := map[string]bool{}
	for i, c := range changes {
		missed[c.Path] = !found[i].Same(c.New)
	}
	return s.Advance(manifest.Without(changes, func(c manifest.Change) bool { return missed[c.Path] }))
}

// rewind follows a remote that was restored to an earlier generation. A version
// there that the baseline has held since is no edit, however it got there.
func (s *Session) rewind(past *journal.Past, result *report.Result) error {
	unsettled, _ := s.intended(false)
	for _, c := range unsettled {
		past.Seen[c.Path] = append(past.Seen[c.Path], c.Old, c.New)
	}
	paths := slices.SortedFunc(maps.Keys(past.Seen), manifest.ComparePaths)
	found, err := s.Peek(paths)
	if err != nil {
		return err
	}
	var seen []manifest.Change
	for i, path := range paths {
		if slices.ContainsFunc(past.Seen[path], found[i].Same) {
			seen = append(seen, manifest.Change{Path: path, New: found[i]})
		}
	}
	next := manifest.Apply(past.Tree, seen)
	if next.Hash != s.Baseline.Tree.Hash {
		result.Notes = append(result.Notes, report.Note{Code: "remote_restored",
			Message: "the remote was restored to an earlier state; what it lost is not read as an edit", Next: "`sow push` brings it up to date"})
		s.Link.Sent = nil
	}
	s.open = []link.Intent{{Generation: s.remote.welcome.Generation}}
	return s.Commit(next)
}

// adopt takes over a remote with no baseline but the paths on which both sides agree.
func (s *Session) adopt(ctx context.Context) error {
	if err := s.restart(true, false); err != nil {
		return err
	}
	return s.agree(ctx, func(manifest.Change, manifest.Entry) bool { return false })
}

// resumeSeed works out how far an interrupted seed came. Its files were
// written in place and not flushed, so none is believed until it is hashed.
// Without sending, the seed is given up where it stands.
func (s *Session) resumeSeed(ctx context.Context, sending bool) error {
	_, sent := s.intended(false)
	if err := s.begin(link.Intent{}, false, true); err != nil {
		return err
	}
	err := s.agree(ctx, func(c manifest.Change, found manifest.Entry) bool {
		return found.Same(sent[c.Path]) || found.Same(s.Baseline.Tree.At(c.Path)) || sending && s.cutShort(c, found)
	}, slices.Collect(maps.Keys(sent))...)
	if err != nil || sending {
		return err
	}
	if err := s.begin(link.Intent{}, false, false); err != nil {
		return err
	}
	return s.Commit(s.Baseline.Tree)
}

// cutShort reports whether the remote's file is the start of the local one, or zeros, as a kill or a crash leaves it.
func (s *Session) cutShort(local manifest.Change, found manifest.Entry) bool {
	if found.Kind != manifest.File || local.New.Kind != manifest.File || found.Size > min(local.New.Size, store.MaxFile) {
		return false
	}
	_, prefix := s.Tree.Content(local.Path, found)
	return prefix || found.Hash == manifest.Sum(make([]byte, found.Size))
}

// agree makes the baseline the remote's version of each local path, where that
// is the local version too, or ours says that sow put it there. It looks at the extra paths as well.
func (s *Session) agree(ctx context.Context, ours func(local manifest.Change, found manifest.Entry) bool, extra ...string) error {
	local, err := s.Scan(ctx, false)
	if err != nil {
		return err
	}
	paths := slices.Concat(PathsOf(manifest.Diff(nil, local)), PathsOf(manifest.Diff(nil, s.Baseline.Tree)), extra)
	slices.SortFunc(paths, manifest.ComparePaths)
	paths = slices.Compact(paths)
	found, err := s.Peek(paths)
	if err != nil {
		return err
	}
	var agreed []manifest.Change
	for i, path := range paths {
		c := manifest.Change{Path: path, New: local.At(path)}
		if e := found[i]; (e.IsLeaf() || e.Kind == manifest.Dir) && (e.Same(c.New) || ours(c, e)) {
			agreed = append(agreed, manifest.Change{Path: path, New: e})
		}
	}
	s.Pin(agreed)
	return s.Commit(manifest.Apply(manifest.Empty(), agreed))
}
