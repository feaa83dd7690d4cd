package journal

import (
	"slices"

	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

// history returns every record, or none if damage cuts the log short of its end.
func (j *Journal) history() ([]Record, error) {
	log := durable.Log{Format: logFormat, Path: j.log.Path}
	records, err := read(&log)
	if log.End != j.log.End {
		return nil, err
	}
	return records, err
}

func takeBack(tree *manifest.Node, r Record) *manifest.Node {
	reversed := make([]manifest.Change, len(r.Changes))
	for i, c := range r.Changes {
		reversed[i] = c.Reverse()
	}
	return manifest.Apply(tree, reversed)
}

// Recent returns the recent baseline with the given root hash, or else an empty tree.
func (j *Journal) Recent(hash manifest.Hash) (*manifest.Node, error) {
	const reach = 256
	if empty := manifest.Empty(); hash == empty.Hash {
		return empty, nil
	}
	records, err := j.history()
	tree := j.Tree
	for _, r := range slices.Backward(records[max(len(records)-reach, 0):]) {
		if tree = takeBack(tree, r); tree.Hash == hash {
			return tree, nil
		}
	}
	return manifest.Empty(), err
}

// Past is the baseline of an earlier generation.
type Past struct {
	Tree *manifest.Node
	// Seen has every version that a path had in the baseline from that generation on.
	Seen map[string][]manifest.Entry
}

// At returns the baseline as it last stood at generation, or nil if that is unknown.
func (j *Journal) At(generation Generation) (*Past, error) {
	records, err := j.history()
	first := slices.IndexFunc(records, func(r Record) bool { return r.covers(generation) })
	if first < 0 {
		return nil, err
	}
	past := &Past{Tree: j.Tree, Seen: map[string][]manifest.Entry{}}
	reached := false
	for _, r := range slices.Backward(records[first:]) {
		if reached = reached || r.covers(generation); !reached {
			past.Tree = takeBack(past.Tree, r)
		}
		for _, c := range r.Changes {
			past.Seen[c.Path] = append(past.Seen[c.Path], c.Old, c.New)
		}
	}
	return past, nil
}
