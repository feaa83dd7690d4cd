package delta

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// pieceSpan is how much of a large file one segment covers. It fits a core's cache, and is
// the most that a broken link wastes. A chain finds what lies further apart.
const pieceSpan = 1 << 20

// sendLarge reads large files one after another, while the workers compress their pieces.
func (t *sending) sendLarge(ctx context.Context, changes []int, submit submitter) error {
	cursor := t.Root.Cursor()
	defer cursor.Close()
	// Files of one type and about one size have the most in common, which a chain finds if they are neighbours.
	slices.SortStableFunc(changes, func(i, k int) int {
		a, b := &t.Changes[i], &t.Changes[k]
		return cmp.Or(cmp.Compare(path.Ext(a.Path), path.Ext(b.Path)), cmp.Compare(a.New.Size, b.New.Size))
	})
	chain := new(block.Chain)
	sizes := map[int64]int{}
	for _, i := range changes {
		sizes[t.Changes[i].New.Size]++
	}
	for _, i := range changes {
		c := t.Changes[i]
		file, _, err := cursor.Open(c.Path)
		if err == nil {
			l := largeFile{sending: t, change: i, file: file, node: t.Tree.Find(c.Path), submit: submit, chain: chain, unhashed: c.New.Hash.IsZero()}
			err = l.send(ctx, sizes[c.New.Size] > 1)
			file.Discard()
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			if err := t.giveUp(c.Path, err); err != nil {
				return err
			}
		}
	}
	return nil
}

type largeFile struct {
	*sending
	change   int
	file     rootfs.File
	node     *manifest.Node
	submit   submitter
	chain    *block.Chain
	unhashed bool
	// chained means that a piece of it has joined the chain.
	chained bool
}

// send sends the file. An unhashed one that has a twin in size is hashed first, since it may be a duplicate.
func (l *largeFile) send(ctx context.Context, twin bool) error {
	entry := &l.Changes[l.change].New
	if l.unhashed && twin {
		hash, err := l.file.Sum(entry.Size)
		if err != nil {
			return err
		}
		l.learn(l.change, l.node, hash)
	}
	if !entry.Hash.IsZero() {
		if err := confirm(l.file, l.node, entry.Hash); err != nil {
			return err
		}
	}
	if l.unhashed && l.repeats(l.change) {
		return l.queue(l.record(l.change, reference), true, func() block.Block { return block.Block{} })
	}
	if l.Shared != nil && l.index == nil && l.floor[l.change] == guessed {
		return l.share(ctx)
	}
	return l.stream(ctx)
}

// share leaves the reading of each piece to the first sender that needs it. If the
// file changes meanwhile, the receivers notice, and each is then sent it alone.
func (l *largeFile) share(ctx context.Context) error {
	for at := int64(0); at < l.node.Size; at += sharedSpan {
		l.pacer.wait(ctx)
		r, level := l.record(l.change, piece), l.pacer.level()
		r.at, r.span = at, int(min(sharedSpan, r.New.Size-at))
		err := l.submit(func(b *builder) (output, error) {
			return l.Shared.share(&r, func() (output, error) {
				defer l.pacer.reserve(level)()
				window := bufpool.Get(r.span)
				defer bufpool.Put(window)
				file, _, err := b.cursor.Open(r.Path)
				if err == nil {
					_, err = file.ReadAt(window, r.at)
					file.Discard()
				}
				// A block without data makes the receiver ask for the file again.
				body := block.Block{Size: r.span}
				if err == nil {
					body = l.pacer.compress(window, level, block.Compress)
				}
				return finish(segment{records: records{r}, body: body}, output{incomplete: err != nil}), nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *largeFile) stream(ctx context.Context) error {
	r := l.record(l.change, piece)
	chunking := l.index != nil && l.floor[l.change] <= encoded
	if chunking {
		r.form = chunked
	}
	var matcher *patch.Matcher
	if chunking || r.New.Size >= listedFile {
		matcher = l.index.NewMatcher()
	}
	var hasher *manifest.Hasher
	if r.New.Hash.IsZero() {
		hasher = manifest.NewHasher()
	}
	for ; r.at < r.New.Size; r.at += int64(r.span) {
		l.pacer.wait(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		level, chainLevel := l.pacer.level(), l.pacer.chainLevel(l.chain.Level())
		window := bufpool.Get(int(min(pieceSpan, r.New.Size-r.at)))
		if _, err := l.file.ReadAt(window, r.at); err != nil {
			return err
		}
		body := window
		r.span = len(window)
		if chunking {
			body, r.span = matcher.Encode(bufpool.Get(len(window))[:0], window, r.last())
		} else if matcher != nil {
			_, _ = matcher.Write(window)
		}
		if hasher != nil {
			_, _ = hasher.Write(window[:r.span])
		}
		if chunking {
			bufpool.Put(window)
		}
		if r.last() {
			if err := l.conclude(&r, hasher, matcher); err != nil {
				return err
			}
		}
		if err := l.piece(r, body, level, chainLevel); err != nil {
			return err
		}
	}
	return nil
}

// conclude settles the file's hash before its last piece leaves, without which the receiver drops the rest.
func (l *largeFile) conclude(r *record, hasher *manifest.Hasher, matcher *patch.Matcher) error {
	if hasher != nil {
		r.New.Hash = hasher.Sum()
	}
	if err := confirm(l.file, l.node, r.New.Hash); err != nil {
		return err
	}
	if hasher != nil {
		l.learn(l.change, l.node, r.New.Hash)
	}
	if matcher != nil {
		l.Store.AddSignature(r.New.Hash, matcher.Signature())
	}
	return nil
}

// piece sends one stretch, and gives up body. It joins the chain if that has a level, or else a worker compresses it.
func (l *largeFile) piece(r record, body []byte, level, chainLevel block.Level) error {
	keeping := l.pacer.fixed != block.Raw
	// The store takes all of a file's pieces or none. A few chunk operations are not worth a chain's memory.
	joins := l.chained || (!keeping || r.at == 0) && len(body) >= pieceSpan/16 && block.Promising(body)
	if chainLevel == block.Raw || !joins {
		if keeping {
			level = block.Raw
		}
		return l.queue(r, r.last(), func() block.Block {
			defer bufpool.Put(body)
			defer l.pacer.reserve(level)()
			return l.pacer.compress(body, level, block.Compress)
		})
	}
	defer bufpool.Put(body)
	compressed := l.pacer.compress(body, chainLevel, l.chain.Compress)
	l.chained = true
	if keeping {
		l.Store.Add(compressed, []store.Member{{Hash: r.New.Hash, FileSize: r.New.Size, FileOffset: r.at, Length: r.span}})
	}
	return l.queue(r, r.last(), func() block.Block { return compressed })
}

func (l *largeFile) queue(r record, final bool, body func() block.Block) error {
	var out output
	if final && l.unhashed {
		out.hashed = []manifest.Change{l.Changes[l.change]}
	}
	if final && r.form == chunked {
		out.ways = []way{{r.Path, encoded}}
	} else if r.form == reference {
		out.ways = []way{{r.Path, duplicate}}
	}
	return l.submit(func(*builder) (output, error) {
		return finish(segment{records: records{r}, body: body()}, out), nil
	})
}
