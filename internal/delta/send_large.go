package delta

import (
	"context"

	"github.com/zeebo/blake3"

	"github.com/sow/sow/internal/block"
	"github.com/sow/sow/internal/bufpool"
	"github.com/sow/sow/internal/patch"
	"github.com/sow/sow/internal/rootfs"
	"github.com/sow/sow/manifest"
)

// chunkedSpan is how much of a file one segment of chunk operations covers.
const chunkedSpan = 4 << 20

// sendLarge reads large files one after another, while the workers compress their pieces.
func (t *sending) sendLarge(ctx context.Context, changes []int, submit submitter) error {
	cursor := t.Root.Cursor()
	defer cursor.Close()
	sizes := map[int64]int{}
	for _, i := range changes {
		sizes[t.Changes[i].New.Size]++
	}
	for _, i := range changes {
		c := t.Changes[i]
		file, _, err := cursor.Open(c.Path)
		if err == nil {
			l := largeFile{sending: t, change: i, file: file, node: t.Tree.Find(c.Path), submit: submit, unhashed: c.New.Hash.IsZero()}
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
	unhashed bool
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
		return l.queue(l.record(l.change, reference), nil, block.Raw, true)
	}
	return l.stream(ctx)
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
	var hasher *blake3.Hasher
	if r.New.Hash.IsZero() {
		hasher = blake3.New()
	}
	for ; r.at < r.New.Size; r.at += int64(r.span) {
		if l.pacer.wait(ctx); ctx.Err() != nil {
			return ctx.Err()
		}
		level := l.pacer.level()
		span := l.span(level)
		if chunking {
			span = max(span, chunkedSpan)
		}
		window := bufpool.Get(int(min(int64(span), r.New.Size-r.at)))
		if _, err := l.file.ReadAt(window, r.at); err != nil {
			return err
		}
		body := window
		if r.span = len(window); chunking {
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
		if err := l.queue(r, body, level, r.last()); err != nil {
			return err
		}
	}
	return nil
}

// conclude settles the file's hash before its last piece leaves, without which the receiver drops the rest.
func (l *largeFile) conclude(r *record, hasher *blake3.Hasher, matcher *patch.Matcher) error {
	if hasher != nil {
		r.New.Hash = manifest.Hash(hasher.Sum(nil))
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

func (l *largeFile) queue(r record, body []byte, level block.Level, final bool) error {
	var out output
	if final && l.unhashed {
		out.hashed = []manifest.Change{l.Changes[l.change]}
	}
	shared := l.Shared
	if r.form != piece {
		// Operations depend on the bases of one remote.
		shared = nil
	}
	if how, retried := map[form]plainness{chunked: encoded, reference: duplicate}[r.form]; retried && final {
		out.ways = []way{{r.Path, how}}
	}
	return l.submit(func(b *builder) (output, error) {
		defer bufpool.Put(body)
		return shared.share(&r, func() (output, error) {
			return finish(segment{records: records{r}, body: b.pacer.compress(body, level)}, out), nil
		})
	})
}
