package sprites

import (
	"context"
	"iter"
	"time"

	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

// links yields the links to the Sprite that are not retired, in every workspace.
func (s *Sprite) links() iter.Seq2[registry.Workspace, *registry.Link] {
	return func(yield func(registry.Workspace, *registry.Link) bool) {
		for _, w := range registry.All(s.options.StateDir) {
			for _, name := range w.Names() {
				l, err := w.Load(name)
				if err != nil || l.Retired != 0 {
					continue
				}
				target, err := transport.ParseTarget(l.Target)
				if err == nil && target.Kind == transport.Sprite && target.Host == s.name && !yield(w, l) {
					return
				}
			}
		}
	}
}

// consent adds to result the work that no link has pulled, and refuses unless
// the caller agrees to lose the disk. It wakes the Sprite if any link leads there.
func (s *Sprite) consent(ctx context.Context, o link.DiscardOptions, result *Discarded, what string) error {
	for _, l := range s.links() {
		work, err := s.unpulled(ctx, l)
		if err != nil {
			return err
		}
		if work.Any() {
			result.Unpulled = append(result.Unpulled, work)
		}
	}
	return guard.Discard(o, what, result.Unpulled)
}

func (s *Sprite) unpulled(ctx context.Context, l *registry.Link) (link.Unpulled, error) {
	open, err := seed.Open(seed.LinkOptions{Dir: l.Root, Name: l.Name, StateDir: s.options.StateDir, Credentials: s.options.Credentials})
	if err == nil {
		defer open.Close()
		return pullback.Unpulled(ctx, open)
	}
	return link.Unpulled{Root: link.Path(l.Root), Link: l.Name, Paths: []link.Path{}, Unknown: err.Error()}, nil
}

// What becomes of a link that has nothing to undo, once its disk is gone.
const (
	keepUnused = false // a new seed may bring it back
	dropUnused = true  // it is forgotten
)

// retireLinks marks the links to a disk that is gone, so that commands pass over them. Their pulls can still be undone.
func (s *Sprite) retireLinks(ctx context.Context, drop bool) error {
	for w, l := range s.links() {
		if err := retire(ctx, w, l.Name, drop); err != nil {
			return err
		}
	}
	return nil
}

// retire also forgets the workspace's links that retired long ago.
func retire(ctx context.Context, w registry.Workspace, name string, drop bool) error {
	unlock, err := durable.Lock(ctx, w.LockPath(), nil)
	if err != nil {
		return err
	}
	defer unlock()
	for _, other := range w.Names() {
		l, err := w.Load(other)
		switch {
		case err != nil:
			continue
		case other == name && (!drop || undo.Open(l.Dir).HoldsWork()):
			l.Retired = time.Now().UnixNano()
			err = l.Save()
		case other == name, l.Retired != 0 && time.Since(time.Unix(0, l.Retired)) > registry.RetiredFor:
			err = w.Forget(other)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
