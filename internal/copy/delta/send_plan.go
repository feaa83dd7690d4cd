package delta

import (
	"context"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

const (
	// tinyFile is the size up to which content costs no more than looking for it.
	tinyFile = 64
	// patchedFile is the size up to which an edited file is patched without first
	// searching the baseline for its content, which takes a walk of the tree.
	patchedFile = 64 << 10
	// searchFrom is how much content is worth that walk.
	searchFrom = 16 << 10
	// guessedFile is the size from which a wrong guess, which costs a round trip, is worth risking.
	guessedFile = 32 << 10
	// maxHead bounds the bytes of paths and link targets in one segment.
	maxHead = 2 << 20
)

// plan sorts a round's changes, by their positions, into the ways they travel.
type plan struct {
	// bare have no content, references have it at the receiver, and duplicates elsewhere in the round.
	bare, references, duplicates []int
	stored                       []storedSegment
	small, patches               []int
	large                        []int
}

func (t *sending) plan(todo []int) plan {
	searched := map[manifest.Hash]bool{}
	var size int64
	for _, i := range todo {
		if c := t.Changes[i]; t.mayGuess(i) && (c.Old.Kind != manifest.File || c.New.Size > patchedFile) && len(t.Base.Children) > 0 {
			searched[c.New.Hash], size = true, size+c.New.Size
		}
	}
	if size < searchFrom {
		clear(searched)
	}
	inBase := Locate(t.Base, searched)
	var p plan
	var content []int
	for _, i := range todo {
		switch c := t.Changes[i]; {
		case !c.NeedsContent() && t.floor[i] == guessed:
			p.bare = append(p.bare, i)
		case t.mayGuess(i) && (len(inBase[c.New.Hash]) > 0 || t.likely(c)):
			p.references = append(p.references, i)
		default:
			content = append(content, i)
		}
	}
	p.stored, content = t.cover(content)
	for _, i := range content {
		switch c := t.Changes[i]; {
		case t.repeats(i):
			p.duplicates = append(p.duplicates, i)
		case c.New.Size > smallFile:
			p.large = append(p.large, i)
		case c.Old.Kind == manifest.File && c.Old.Size <= smallFile && c.New.Size > tinyFile && t.floor[i] <= encoded:
			p.patches = append(p.patches, i)
		default:
			p.small = append(p.small, i)
		}
	}
	return p
}

func (t *sending) mayGuess(i int) bool {
	c := t.Changes[i]
	return t.floor[i] == guessed && c.NeedsContent() && c.New.Size > tinyFile && !c.New.Hash.IsZero()
}

// likely reports that the receiver's store probably has c's content, because
// ours does: from a version that has come back, or an interrupted transfer.
func (t *sending) likely(c manifest.Change) bool {
	if t.Likely != nil && t.Likely(c) {
		return true
	}
	returning := c.Old.Kind != manifest.File && c.New.Size >= guessedFile && len(t.Base.Children) > 0
	return !t.Scoped && (returning || t.Resume) && c.New.Size <= store.MaxFile && t.Store.Has(c.New.Hash)
}

type submitter func(build func(*builder) (output, error)) error

// produceSmall submits all but the stored blocks and the large files.
func (t *sending) produceSmall(ctx context.Context, p plan, submit submitter) error {
	for _, kind := range []struct {
		changes []int
		form    form
		way     method
	}{{p.bare, bare, guessed}, {p.references, reference, guessed}, {p.duplicates, reference, duplicate}} {
		for rest := kind.changes; len(rest) > 0; {
			var batch []int
			batch, rest = t.cut(rest, manifest.MaxSize)
			if err := submit(func(b *builder) (output, error) { return b.contentless(batch, kind.form, kind.way), nil }); err != nil {
				return err
			}
		}
	}
	for rest := p.patches; len(rest) > 0; {
		var err error
		if rest, err = t.submitPatches(rest, submit); err != nil {
			return err
		}
	}
	for rest := p.small; len(rest) > 0; {
		t.pacer.wait(ctx)
		var batch []int
		level := t.pacer.level()
		batch, rest = t.cut(rest, int64(t.span(level)))
		if err := submit(func(b *builder) (output, error) { return b.files(batch, level, false) }); err != nil {
			return err
		}
	}
	return nil
}

// produceLarge submits all that may have pieces, which must arrive in order.
func (t *sending) produceLarge(ctx context.Context, p plan, submit submitter) error {
	for _, s := range p.stored {
		if err := submit(func(b *builder) (output, error) { return b.stored(s), nil }); err != nil {
			return err
		}
	}
	return t.sendLarge(ctx, p.large, submit)
}

// submitPatches submits a segment of the first changes, and returns the rest.
func (t *sending) submitPatches(changes []int, submit submitter) (rest []int, err error) {
	// Patches are small, so many share a block, and a slow level costs little.
	batch, rest := t.cut(changes, 4<<20)
	level := max(t.pacer.level(), block.Default)
	return rest, submit(func(b *builder) (output, error) { return b.files(batch, level, true) })
}

// span returns how much content goes in a segment of the given level.
func (t *sending) span(level block.Level) int {
	if t.Shared != nil {
		return sharedSpan
	}
	return t.pacer.span(level)
}

// cut splits off as many changes as fit in one segment with span bytes of content.
func (t *sending) cut(changes []int, span int64) (batch, rest []int) {
	var size int64
	head := 0
	for n, i := range changes {
		c := t.Changes[i]
		size, head = size+c.New.Size, head+len(c.Path)+len(c.New.Target)
		if n > 0 && (size > span || head > maxHead || n == maxRecords/8) {
			return changes[:n], changes[n:]
		}
	}
	return changes, nil
}
