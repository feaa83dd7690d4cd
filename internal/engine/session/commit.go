package session

import (
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// Begin opens a change to either tree: it makes intent durable here, and then
// has the remote enter a new generation, before anything else that it is asked.
func (s *Session) Begin(intent registry.Intent) error {
	return s.begin(intent, false, s.remote.welcome.Seeding)
}

func (s *Session) begin(intent registry.Intent, claim, seeding bool) error {
	w := s.remote.welcome
	intent.Generation = w.Generation.Next()
	if err := s.Link.Save(); err != nil {
		return err
	}
	if err := s.intend(intent, true); err != nil {
		return err
	}
	begin := protocol.Begin{Previous: w.Generation, Next: intent.Generation, Claim: claim, Seeding: seeding}
	w.Generation, w.Known, w.Marked, w.Seeding = intent.Generation, true, true, seeding
	return s.Peer().Put(protocol.KindBegin, &begin)
}

// BeginOffline opens a change to the local tree that the remote has no part in.
func (s *Session) BeginOffline(intent registry.Intent) error {
	intent.Generation, intent.Local = s.Baseline.Generation, true
	return s.intend(intent, true)
}

// Intend adds to the open intent changes whose hashes were not known when it began.
func (s *Session) Intend(changes []manifest.Change) error {
	return s.intents.Add(registry.Intent{Position: s.Baseline.Position(), Generation: s.generation(), Changes: changes}, false)
}

func (s *Session) intend(intent registry.Intent, flush bool) error {
	intent.Position = s.Baseline.Position()
	if err := s.intents.Add(intent, flush); err != nil {
		return err
	}
	s.open = append(s.open, registry.Intent{Generation: intent.Generation, Local: intent.Local})
	return nil
}

// Interrupted reports whether an earlier push or seed did not finish.
func (s *Session) Interrupted() bool { return len(s.open) > 0 }

func (s *Session) generation() journal.Generation {
	if len(s.open) > 0 {
		return s.open[len(s.open)-1].Generation
	}
	return s.Baseline.Generation
}

// Commit makes next the baseline, and closes the open intent.
func (s *Session) Commit(next *manifest.Node) error {
	return s.commit(next, manifest.Diff(s.Baseline.Tree, next))
}

func (s *Session) commit(next *manifest.Node, changes []manifest.Change) error {
	var passed []journal.Generation
	for _, intent := range s.open {
		if intent.Generation != s.generation() {
			passed = append(passed, intent.Generation)
		}
	}
	if err := s.Baseline.AdvanceBy(journal.Record{Generation: s.generation(), Passed: passed, Changes: changes}, next); err != nil {
		return err
	}
	s.open = nil
	return s.intents.Clear()
}

// CommitPush is Commit for the changes of a push, after which the remote has advanced its own copy to the given hash.
func (s *Session) CommitPush(next *manifest.Node, changes []manifest.Change, remote manifest.Hash) error {
	w := s.remote.welcome
	s.remote.baseline, w.Seeding, w.Leftovers, w.Contents = remote, false, false, protocol.Files
	return s.commit(next, changes)
}

// Advance commits sorted changes to the baseline, and tells the remote if it is connected.
func (s *Session) Advance(changes []manifest.Change) error {
	before := s.Baseline.Tree
	if len(changes) == 0 && len(s.open) == 0 {
		return nil
	}
	if err := s.Commit(manifest.ApplyLike(before, s.Tree.Cached(), changes)); err != nil {
		return err
	}
	if r := s.remote; r != nil && r.welcome != nil && r.baseline == before.Hash && before != s.Baseline.Tree {
		// The remote's copy is only a cache, and the work is done.
		_ = s.sendBaseline(before)
	}
	return nil
}

// Pin makes sure that the store has the local files that changes bring into
// the baseline without a transfer, so that later edits have a base.
func (s *Session) Pin(changes []manifest.Change) {
	batch := s.Store.Batch()
	defer batch.Flush()
	for _, c := range changes {
		if c.NeedsContent() && c.New.Size <= store.MaxFile && !s.Store.Has(c.New.Hash) {
			if content, ok := s.Tree.Content(c.Path, c.New); ok && store.IsText(content) {
				batch.Add(c.New.Hash, content)
			}
		}
	}
}
