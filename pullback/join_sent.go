package pullback

import (
	"context"

	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/git/join"
)

// sentFiles is the gitsync.Sent of the tree that the remote's work began from. What it fails to read stays a conflict.
type sentFiles struct {
	*joiner
	ctx context.Context
}

func (s sentFiles) Is(path string, v gitsync.Version) bool {
	return v.Read().Is(s.began.At(path))
}

func (s sentFiles) Chosen(path string) bool {
	local, err := s.Host.Tree.Peek(s.ctx, s.Baseline.Tree, []string{path})
	return err == nil && local.At(path).Same(s.began.At(path))
}

func (s sentFiles) Merge(path string, base, ours, theirs gitsync.Version) (merged []byte, isText bool) {
	sent, ok := s.textOf(path, s.began.At(path))
	committed, left, right := base.Read(), ours.Read(), theirs.Read()
	if !ok || !isSmallText(left) || !isSmallText(right) || !base.Absent() && !isSmallText(committed) {
		return nil, false
	}
	sent = gitsync.EndingLinesLike(sent, left.Content)
	for _, side := range [][]byte{left.Content, right.Content} {
		if sent = s.withoutUncommitted(sent, committed.Content, side); sent == nil {
			return nil, true
		}
	}
	if join.TakesBack(committed.Content, sent, right.Content) {
		return nil, true
	}
	if merged, clean, err := s.mergeText(s.ctx, left.Content, sent, right.Content); clean && err == nil {
		return merged, true
	}
	return nil, true
}

// withoutUncommitted returns sent less those of its edits to base that a side's commit has left out, or nil if git fails.
// In a merge base, such an edit would read as one that the side has removed.
func (s sentFiles) withoutUncommitted(sent, base, side []byte) []byte {
	complete, _, err := s.mergeText(s.ctx, side, base, sent, "--ours")
	if err != nil || complete == nil {
		return nil
	}
	shared, _, _ := s.mergeText(s.ctx, sent, complete, side, "--ours")
	return shared
}
