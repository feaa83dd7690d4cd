package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// Sink stages what arrives. Its methods are called concurrently, each with the caller's own cursor.
type Sink interface {
	// Add takes a change that needs no content.
	Add(Item)
	// Put takes a small file, verified.
	Put(*rootfs.Cursor, Item, []byte) error
	// Create starts a file that is written piece by piece.
	Create(*rootfs.Cursor, Item) (rootfs.File, error)
	// Finish takes, and closes, a file from Create that is complete and verified.
	Finish(*rootfs.Cursor, Item, rootfs.File) error
	// Partial opens what an interrupted transfer staged for a path.
	Partial(*rootfs.Cursor, string) (rootfs.File, error)
	// Holding opens the file at a path, if that has the given content.
	Holding(*rootfs.Cursor, string, manifest.Hash) (rootfs.File, bool)
	// Staged yields the hash of each file taken so far, and the path that now holds its content.
	Staged(wanted map[manifest.Hash]bool) iter.Seq2[manifest.Hash, string]
	// Taken returns the paths of the files taken so far.
	Taken() map[string]bool
}

// Source offers content from outside the link. The receiver verifies it.
type Source interface {
	// Prepare is told all that will be asked for.
	Prepare(wanted map[manifest.Hash]bool)
	// Offer calls use, at most once for each of some changes, with its position and what may be its content. It is called concurrently.
	Offer(changes []manifest.Change, use func(i int, content io.Reader))
}

// Receiver describes the receiving half of a transfer. It trusts nothing that the sender says.
type Receiver struct {
	Peer  Peer
	Root  *rootfs.Root
	Store *store.Store
	Base  *manifest.Node
	Sink  Sink
	// Admit returns the item to stage for what the sender offers, or false to end the transfer.
	Admit func(offer Item) (Item, bool)
	// Shared lets references reach all of the store. Otherwise they reach only
	// what is in Base, so that the sender cannot probe for other content.
	Shared  bool
	Sources []Source
	// Archives is how many the sender will announce, and NewArchive returns an empty one to decode each into.
	// They are asked for the first round's references, before any other place.
	Archives   int
	NewArchive func() Archive
	// Progress is called concurrently with each step's files and bytes of content. It may be nil.
	Progress func(files int, bytes int64)
}

type receiving struct {
	Receiver
	bases []base
	// offered holds the paths of this round, each of which may come once.
	offered map[string]struct{}
	current *assembly
	chain   block.ChainReader

	mu         sync.Mutex
	references []Item
	missing    []string
	problems   []Problem
}

// Receive stages a transfer, and returns the paths that could not be. It treats
// implied, the files of moves that cannot be made whole, as references that came with it.
func (r Receiver) Receive(ctx context.Context, implied []Item) ([]Problem, error) {
	t := &receiving{Receiver: r, offered: map[string]struct{}{}, references: implied}
	for round := 0; ; round++ {
		if err := t.round(ctx); err != nil {
			return nil, err
		}
		if err := t.resolve(ctx); err != nil {
			return nil, err
		}
		missing := codec.Paths(t.missing)
		slices.SortFunc(missing, manifest.ComparePaths)
		if round == rounds-1 {
			for _, path := range missing {
				t.problems = append(t.problems, Problem{Path: path, Trouble: Unstable})
			}
			missing = nil
		}
		if err := r.Peer.Send(kindMissing, codec.Append(nil, &missing)); err != nil || len(missing) == 0 {
			return t.problems, err
		}
		for _, path := range missing {
			delete(t.offered, path)
		}
		t.missing, t.bases = nil, nil
	}
}

// Resolve stages, without the sender, those of items whose content is at hand.
// It returns the paths of the rest, and of those that could not be written.
func (r Receiver) Resolve(ctx context.Context, items []Item) (missing []string, problems []Problem, err error) {
	t := &receiving{Receiver: r, references: items}
	err = t.resolve(ctx)
	slices.SortFunc(t.missing, manifest.ComparePaths)
	return t.missing, t.problems, err
}

// writer is one worker's means to stage files.
type writer struct {
	*receiving
	cursor *rootfs.Cursor
	reader *store.Reader
}

type task func(*writer) error

// inParallel runs the tasks that feed hands out, and returns when all have ended.
func (t *receiving) inParallel(ctx context.Context, feed func(context.Context, func(task) error) error) error {
	group, ctx := errgroup.WithContext(ctx)
	tasks := make(chan task, 1)
	// Some are always waiting for the disk.
	for range Workers() + 2 {
		group.Go(func() error {
			w := &writer{receiving: t, cursor: t.Root.Cursor(), reader: t.Store.Reader()}
			defer w.cursor.Close()
			defer w.reader.Close()
			for run := range tasks {
				if err := run(w); err != nil {
					return err
				}
			}
			return nil
		})
	}
	fed := feed(ctx, func(run task) error {
		select {
		case tasks <- run:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	close(tasks)
	if err := group.Wait(); err != nil {
		return err
	}
	return fed
}

func (t *receiving) round(ctx context.Context) error {
	var open []*assembly
	defer func() {
		for _, a := range open {
			a.release()
		}
	}()
	t.current = nil
	return t.inParallel(ctx, func(ctx context.Context, start func(task) error) error {
		for {
			kind, message, err := t.Peer.Recv()
			if err != nil {
				return err
			}
			switch kind {
			case kindBases:
				err = t.describeBases(message)
			case kindSegment:
				previous := t.current
				err = t.dispatch(ctx, message, start)
				if t.current != previous {
					open = append(slices.DeleteFunc(open, (*assembly).releaseIfIdle), t.current)
				}
			case KindAhead:
				err = t.dispatchAhead(message, start)
			case kindEnd:
				return t.end(message)
			default:
				err = Violation(fmt.Errorf("message %d within a transfer", kind))
			}
			if err != nil {
				return err
			}
		}
	})
}

func (t *receiving) end(message []byte) error {
	var dropped []Problem
	if err := codec.Decode(message, codec.Message(&dropped)); err != nil {
		return Violation(err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.problems = append(t.problems, dropped...)
	return nil
}

// admit turns a record into an item, once for each path.
func (t *receiving) admit(r *record) (Item, error) {
	item, ok := t.Admit(Item{Change: manifest.Change{Path: r.Path, Old: t.Base.At(r.Path), New: r.New}, Attrs: r.Attrs})
	if _, again := t.offered[r.Path]; !ok || again || r.form == bare && item.NeedsContent() || len(t.offered) >= manifest.MaxEntries {
		return item, Violation(errors.New("a file that was not asked for"))
	}
	t.offered[r.Path] = struct{}{}
	return item, nil
}

func (t *receiving) dispatch(ctx context.Context, message []byte, start func(task) error) error {
	s, err := decodeSegment(message)
	if err != nil {
		return Violation(err)
	}
	if len(s.records) == 1 && s.records[0].form >= piece {
		run, err := t.stretch(ctx, s, message)
		if err != nil {
			return err
		}
		return start(run)
	}
	items := make([]Item, len(s.records))
	for i := range s.records {
		if items[i], err = t.admit(&s.records[i]); err != nil {
			return err
		}
	}
	return start(func(w *writer) error { return w.files(s, items, message) })
}

// dispatchAhead stages those of a segment's files that were asked for.
func (t *receiving) dispatchAhead(message []byte, start func(task) error) error {
	s, err := decodeSegment(message)
	if err != nil {
		return Violation(err)
	}
	var items []Item
	s.records = slices.DeleteFunc(s.records, func(r record) bool {
		if r.form != whole && r.form != patched {
			return true
		}
		item, err := t.admit(&r)
		if err == nil {
			items = append(items, item)
		}
		return err != nil
	})
	return start(func(w *writer) error { return w.files(s, items, message) })
}

func (t *receiving) miss(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.missing = append(t.missing, path)
}

// staged notes the outcome of writing a file. It returns err if no other file could be written either.
func (t *receiving) staged(item Item, err error) error {
	if rootfs.Exhausted(err) {
		return fmt.Errorf("%s: %w", item.Path, err)
	}
	if err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.problems = append(t.problems, Problem{Path: item.Path, Trouble: Unwritable, Detail: Detail(err)})
	}
	return nil
}

func (t *receiving) progress(files int, bytes int64) {
	if t.Progress != nil {
		t.Progress(files, bytes)
	}
}
