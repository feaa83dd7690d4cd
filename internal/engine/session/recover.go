package session

import (
	"context"
	"maps"
	"slices"

	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// intended returns the changes of the open intents on one side, sorted, and by path what each does to its receiver.
func (s *Session) intended(local bool) (changes []manifest.Change, writes map[string]manifest.Change) {
	writes = map[string]manifest.Change{}
	for _, intent := range s.open {
		if intent.Local != local {
			continue
		}
		changes = append(changes, intent.Changes...)
		for _, c := range slices.Concat(intent.Changes, intent.Writes) {
			writes[c.Path] = c
		}
	}
	manifest.Sort(changes)
	return changes, writes
}

// reached returns sorted changes as far as their writes came, given what the
// receiver holds. A path that was left between two kinds is one that was removed. It reuses the slice.
func reached(changes []manifest.Change, writes map[string]manifest.Change, found func(path string) manifest.Entry, made func(write manifest.Change) bool) []manifest.Change {
	halfway := func(path string) bool { return tree.Halfway(writes[path], found(path)) }
	for i, c := range changes {
		if halfway(c.Path) {
			changes[i].New = manifest.Entry{}
		}
	}
	return manifest.Without(changes, func(c manifest.Change) bool { return !halfway(c.Path) && !made(writes[c.Path]) })
}

// settleLocal closes the intent of a pull, resolve or undo that was killed: a
// path that holds what was to be written advances, and the rest stay.
func (s *Session) settleLocal(ctx context.Context) error {
	if len(s.open) == 0 || !s.open[len(s.open)-1].Local {
		return nil
	}
	last := s.open[len(s.open)-1]
	changes, writes := s.intended(true)
	found, err := s.Tree.Peek(ctx, s.Baseline.Tree, slices.Collect(maps.Keys(writes)))
	if err == nil {
		err = s.Tree.Root.SyncAll()
	}
	if err != nil {
		return err
	}
	made := func(write manifest.Change) bool { return found.At(write.Path).Same(write.New) }
	// Unless something shows that the remote entered the new generation, the intent stays open until it is asked.
	entered := last.Generation == s.Baseline.Generation ||
		slices.ContainsFunc(last.Writes, func(c manifest.Change) bool { return made(c) || tree.Halfway(c, found.At(c.Path)) })
	if changes = reached(changes, writes, found.At, made); !entered {
		changes = nil
	}
	if err := s.narrowUndo(last.Operation, writes, found, changes); err != nil || !entered {
		return err
	}
	return s.Settle(changes)
}

// narrowUndo cuts the undo data of a killed operation down to what it did. A
// path that is neither old nor new may have been replaced and then edited, so its old version stays.
func (s *Session) narrowUndo(id int64, writes map[string]manifest.Change, found *manifest.Node, baseline []manifest.Change) error {
	all, err := s.Undo.All()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(o *undo.Operation) bool { return o.ID == id })
	if at < 0 {
		if slices.ContainsFunc(slices.Collect(maps.Values(writes)), func(c manifest.Change) bool { return c.Old.IsLeaf() && !found.At(c.Path).Same(c.Old) }) {
			// Its record may have been damaged, and its files be the only copies.
			return nil
		}
		return s.Undo.Discard(id)
	}
	operation := all[at]
	var done report.Draft
	written := reached(slices.Clone(operation.Writes), writes, found.At, func(write manifest.Change) bool { return !found.At(write.Path).Same(write.Old) })
	done.Record(written, nil)
	operation.Counts = done.Counts
	return s.Undo.Narrow(operation, written, baseline)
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
func (s *Session) SettleRemote(ctx context.Context, result *report.Draft) error {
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
	changes, writes := s.intended(false)
	// A new generation first, so that the killed run's agent can commit nothing after the look.
	if err := s.Begin(registry.Intent{}); err != nil {
		return err
	}
	entries, err := s.Peek(PathsOf(changes))
	if err != nil {
		return err
	}
	found := map[string]manifest.Entry{}
	for i, c := range changes {
		found[c.Path] = entries[i]
	}
	return s.Advance(reached(changes, writes, func(path string) manifest.Entry { return found[path] },
		func(write manifest.Change) bool { return found[write.Path].Same(write.New) }))
}

// rewind follows a remote that was restored to an earlier generation. A version
// there that the baseline has held since is no edit, however it got there.
func (s *Session) rewind(past *journal.Past, result *report.Draft) error {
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
		result.Notes = append(result.Notes, link.Note{Code: "remote_restored",
			Message: "the remote was restored to an earlier state; what it lost is not read as an edit", Next: "`sow push` brings it up to date"})
		s.Link.Sent = nil
	}
	s.Link.Git.Rewound()
	if err := s.Link.Save(); err != nil {
		return err
	}
	s.open = []registry.Intent{{Generation: s.remote.welcome.Generation}}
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
	if err := s.begin(registry.Intent{}, false, true); err != nil {
		return err
	}
	err := s.agree(ctx, func(c manifest.Change, found manifest.Entry) bool {
		return found.Same(sent[c.Path].New) || found.Same(s.Baseline.Tree.At(c.Path)) || sending && s.cutShort(c, found)
	}, slices.Collect(maps.Keys(sent))...)
	if err != nil || sending {
		return err
	}
	if err := s.begin(registry.Intent{}, false, false); err != nil {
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
