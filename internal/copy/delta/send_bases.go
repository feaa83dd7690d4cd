package delta

import (
	"cmp"
	"path"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/manifest"
)

// maxBases bounds the files that one round copies chunks from.
const maxBases = 1 << 14

// agreeOnBases chooses the receiver's files that large ones may share chunks
// with, and indexes them. Chunk lists that the store lacks take one round trip in all.
func (t *sending) agreeOnBases(large []int) error {
	t.bases, t.index = nil, nil
	chosen := map[base]bool{}
	choose := func(b base) {
		if !chosen[b] && len(t.bases) < maxBases {
			chosen[b], t.bases = true, append(t.bases, b)
		}
	}
	var fresh []manifest.Change
	for _, i := range large {
		c := t.Changes[i]
		if t.floor[i] > encoded {
			continue
		}
		if c.Old.Kind == manifest.File {
			choose(base{Path: c.Path})
		} else {
			fresh = append(fresh, c)
		}
		if t.Resume {
			choose(base{Path: c.Path, Partial: true})
		}
	}
	for _, path := range t.relatives(fresh) {
		choose(base{Path: path})
	}
	if len(t.bases) == 0 {
		return nil
	}
	signatures := make([]*patch.Signature, len(t.bases))
	for k, b := range t.bases {
		if !b.Partial {
			signatures[k] = t.Store.Signature(t.Base.At(b.Path).Hash)
		}
		t.bases[k].Wanted = signatures[k] == nil
	}
	if err := t.Peer.Send(kindBases, codec.Append(nil, codec.Message(&t.bases))); err != nil {
		return err
	}
	for k, b := range t.bases {
		if b.Wanted {
			signatures[k] = new(patch.Signature)
			if err := expect(t.Peer, kindSignature, signatures[k]); err != nil {
				return err
			}
		}
	}
	t.index = patch.NewIndex(signatures)
	return nil
}

// relatives returns, for each new file, the baseline file that it most likely
// derives from: of about its size, and just removed, of the same name, or of the same type beside it.
func (t *sending) relatives(fresh []manifest.Change) []string {
	if len(fresh) == 0 {
		return nil
	}
	type candidate struct {
		path string
		size int64
	}
	var candidates []candidate
	for path, n := range t.Base.Where(func(n *manifest.Node) bool { return n.Size > smallFile }) {
		candidates = append(candidates, candidate{path, n.Size})
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.size, b.size) })
	var paths []string
	for _, c := range fresh {
		const nearby = 32
		at, _ := slices.BinarySearchFunc(candidates, c.New.Size, func(a candidate, size int64) int { return cmp.Compare(a.size, size) })
		best, bestScore := "", 0.0
		for _, other := range candidates[max(at-nearby, 0):min(at+nearby, len(candidates))] {
			likeness := float64(min(other.size, c.New.Size)) / float64(max(other.size, c.New.Size))
			score := 0.0
			switch {
			case likeness < 0.5:
			case t.Tree.At(other.path).Kind == manifest.Absent:
				score = 2 + likeness
			case path.Base(other.path) == path.Base(c.Path):
				score = 1 + likeness
			case path.Dir(other.path) == path.Dir(c.Path) && path.Ext(other.path) == path.Ext(c.Path):
				score = likeness
			}
			if score > bestScore {
				best, bestScore = other.path, score
			}
		}
		if best != "" {
			paths = append(paths, best)
		}
	}
	return paths
}
