package delta

import (
	"context"

	"github.com/sow/sow/manifest"
)

const (
	// aheadFrom is how much edited content is worth starting on before the request.
	aheadFrom = 256 << 10
	// maxAhead bounds the bytes that are sent on a guess.
	maxAhead = 4 << 20
)

// SendAhead sends the patches for Changes before they are asked for, until stop ends. They wait at
// the receiver, as the start of the next transfer, which takes those that it asks for and drops the
// others. It returns their paths, for that transfer's Sender. What fails here fails there again.
func (s Sender) SendAhead(ctx, stop context.Context) (sent map[string]bool) {
	var edits []int
	var size int64
	for i, c := range s.Changes {
		if c.NeedsContent() && c.Old.Kind == manifest.File && c.New.Size <= smallFile {
			edits, size = append(edits, i), size+c.New.Size
		}
	}
	if size < aheadFrom {
		return nil
	}
	s.Store.Expect(size)
	t, before := s.start(), s.Peer.Stats().Sent
	patches := t.plan(edits).patches
	rest := patches
	err := t.run(ctx, KindAhead, func(_ context.Context, submit submitter) (err error) {
		for len(rest) > 0 && err == nil && stop.Err() == nil {
			if stats := s.Peer.Stats(); stats.Sent-before+stats.Backlog >= maxAhead {
				break
			}
			rest, err = t.submitPatches(rest, submit)
		}
		return err
	})
	if err != nil {
		return nil
	}
	sent = map[string]bool{}
	for _, i := range patches[:len(patches)-len(rest)] {
		sent[s.Changes[i].Path] = true
	}
	for _, problem := range t.problems {
		delete(sent, problem.Path)
	}
	return sent
}
