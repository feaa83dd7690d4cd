package delta

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"slices"
	"sync"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// Sender describes the sending half of a transfer.
type Sender struct {
	Peer  Peer
	Root  *rootfs.Root
	Store *store.Store
	// Base is the baseline, and Tree the scan that the changes lead to.
	Base, Tree *manifest.Node
	// Changes are sorted. A file that the scan left unhashed is hashed as it is
	// read, and its hash written to its change and its node.
	Changes []manifest.Change
	// Attrs returns the attributes that a change's path gets, given its Stat. It is nil for none.
	Attrs func(manifest.Change, manifest.Stat) Attrs
	// Likely reports that the receiver probably has a change's content from elsewhere. It may be nil.
	Likely func(manifest.Change) bool
	// Resume means that the receiver has what an interrupted transfer staged.
	Resume bool
	// Moves are made by the receiver, which asks for their files only if it has to.
	Moves []manifest.Move
	// Local means that both ends are on one machine, so that there is no link to measure.
	Local bool
	// Scoped means that references reach only what is in Base, and not all of the receiver's store.
	Scoped bool
	// Shared is common to the senders of this tree to several remotes, or nil. With it, no file may be unhashed.
	Shared *Shared
	// Ahead has the paths that [Sender.SendAhead] has just sent.
	Ahead map[string]bool
	// Archives yields what leads the receiver to each of its archives, as that becomes ready. It may be nil.
	Archives iter.Seq[codec.Value]
	// Hashed is called with changes whose hashes were just learnt, before they are sent. It may be nil.
	Hashed func([]manifest.Change) error
	// Progress is called with each step's files and bytes of content. It may be nil.
	Progress func(files int, bytes int64)
}

// method ranks the ways to send a file, from the cheapest to the surest. A retry must use a surer one.
type method uint8

const (
	guessed   method = iota // a reference to what the receiver may have
	encoded                 // a patch, chunks, or a stored block
	duplicate               // a reference to another file of this round
	literal
)

// way is how a path was sent.
type way struct {
	path string
	method
}

type sending struct {
	Sender
	pacer *pacer
	// floor has, for each change, the least plain way that is still open to it.
	floor []method
	bases []base
	index *patch.Index

	// tried has the ways, short of literal, in which paths were sent in this round.
	tried []way

	mu       sync.Mutex
	claimed  map[manifest.Hash]bool
	problems []Problem
}

func (s Sender) start() *sending {
	return &sending{Sender: s, pacer: newPacer(s), floor: make([]method, len(s.Changes)), claimed: map[manifest.Hash]bool{}}
}

// Send transfers the changes, and returns the paths that it had to give up.
func (s Sender) Send(ctx context.Context) ([]Problem, error) {
	t := s.start()
	todo := slices.DeleteFunc(s.unmoved(), func(i int) bool {
		path := s.Changes[i].Path
		if s.Ahead[path] {
			t.tried = append(t.tried, way{path, encoded})
		}
		return s.Ahead[path]
	})
	for round := 0; ; round++ {
		given := len(t.problems)
		if err := t.round(ctx, todo); err != nil {
			return nil, err
		}
		dropped := t.problems[given:]
		if err := s.Peer.Send(kindEnd, codec.Append(nil, codec.Message(&dropped))); err != nil {
			return nil, err
		}
		if err := t.announceArchives(); err != nil {
			return nil, err
		}
		var missing codec.Paths
		if err := expect(s.Peer, kindMissing, &missing); err != nil {
			return nil, err
		}
		if len(missing) == 0 {
			return t.problems, nil
		}
		for _, w := range t.tried {
			i, _ := manifest.Search(s.Changes, w.path)
			t.floor[i] = w.method + 1
		}
		t.tried, todo = nil, todo[:0]
		for _, path := range missing {
			i, known := manifest.Search(s.Changes, path)
			if !known || round == rounds-1 || s.Changes[i].New.Kind != manifest.File {
				return nil, Violation(errors.New("a request for a file that was not offered"))
			}
			todo, t.floor[i] = append(todo, i), max(t.floor[i], encoded)
			if round == rounds-2 {
				t.floor[i] = literal
			}
		}
		slices.Sort(todo)
		todo = slices.Compact(todo)
	}
}

// announceArchives follows the first round, whose references the archives are to fill.
func (t *sending) announceArchives() error {
	archives := t.Archives
	if archives == nil {
		return nil
	}
	t.Archives = nil
	for archive := range archives {
		if err := t.Peer.Send(kindArchive, codec.Append(nil, archive)); err != nil {
			return err
		}
	}
	return nil
}

// unmoved returns the positions of the changes that no move makes.
func (s Sender) unmoved() []int {
	moved := map[string]bool{}
	for _, m := range s.Moves {
		moved[m.From], moved[m.To] = true, true
	}
	rest, within := make([]int, 0, len(s.Changes)), ""
	for i, c := range s.Changes {
		if moved[c.Path] {
			within = c.Path
		}
		if within == "" || !manifest.Within(c.Path, within) {
			rest = append(rest, i)
		}
	}
	return rest
}

func (t *sending) round(ctx context.Context, todo []int) error {
	clear(t.claimed)
	plan := t.plan(todo)
	if err := t.agreeOnBases(plan.large); err != nil {
		return err
	}
	return t.run(ctx, kindSegment, func(ctx context.Context, submit submitter) error {
		if err := t.produceSmall(ctx, plan, submit); err != nil {
			return err
		}
		return t.produceLarge(ctx, plan, submit)
	})
}

// repeats reports whether change i can refer to a file with the same content
// that this round sends. If there is none yet, it becomes that file.
func (t *sending) repeats(i int) bool {
	entry := t.Changes[i].New
	if entry.Size <= tinyFile || entry.Hash.IsZero() || t.floor[i] > duplicate {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	repeated := t.claimed[entry.Hash]
	t.claimed[entry.Hash] = true
	return repeated
}

var errChanged = errors.New("changed while it was read")

// giveUp notes that a file cannot be sent. It returns err if no other file could be either.
func (t *sending) giveUp(path string, err error) error {
	if rootfs.Exhausted(err) {
		return err
	}
	problem := Problem{Path: path, Trouble: Unstable}
	if !rootfs.Missing(err) && !errors.Is(err, io.EOF) && !errors.Is(err, errChanged) {
		problem.Trouble, problem.Detail = Unreadable, Detail(err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.problems = append(t.problems, problem)
	return nil
}

// Detail returns the text of err for a [Problem], which names the path itself.
func Detail(err error) string {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err.Error()
	}
	return err.Error()
}

// record starts the record for change i.
func (t *sending) record(i int, f form) record {
	c := t.Changes[i]
	r := record{Path: c.Path, New: c.New, form: f}
	if t.Attrs != nil && c.New.Kind != manifest.Absent {
		r.Attrs = t.Attrs(c, t.Tree.Find(c.Path).Stat)
	}
	return r
}

// confirm checks that the bytes just read from file were one version of it, with the given hash.
// A file that only grew passes: its prefix is still the same.
func confirm(file rootfs.File, n *manifest.Node, hash manifest.Hash) error {
	info, err := file.Stat()
	if err != nil || info.Unchanged(n) {
		return err
	}
	if info.Kind != manifest.File {
		return rootfs.ErrNotRegular
	}
	again, err := file.Sum(n.Size)
	if err == nil && again != hash {
		err = errChanged
	}
	return err
}

// learn writes down the hash of a file that the scan left unhashed.
func (t *sending) learn(i int, n *manifest.Node, hash manifest.Hash) {
	t.Changes[i].New.Hash, n.Hash = hash, hash
}
