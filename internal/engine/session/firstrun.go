package session

import (
	"context"
	"path/filepath"

	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/link"
)

// LockFirstRun waits for any other seed of this link, and goes on with the link that it made.
func (s *Session) LockFirstRun(ctx context.Context) (unlock func(), err error) {
	unlock, err = durable.Lock(ctx, filepath.Join(s.Dir, "seeding", s.Link.Name), func() { s.Report(link.Progress{Phase: "waiting"}) })
	if err != nil {
		return nil, err
	}
	if made, err := s.Load(s.Link.Name); err == nil && !s.Link.Stored() && made.Target == s.Link.Target {
		made.Settings.Add(s.changed)
		*s.Link = *made
	}
	return unlock, nil
}

// LoadConfig reads sow.toml, for use outside of an operation.
func (s *Session) LoadConfig() (err error) {
	s.Config, err = config.Load(s.Root, s.Link.Settings.Config)
	return err
}

// Sprites returns the manager of this installation's Sprites, with the link's client.
func (s *Session) Sprites() (*sprites.Manager, error) {
	client, err := s.Sprite()
	if err != nil {
		return nil, err
	}
	return sprites.Open(client, s.StateDir)
}

// EditLink changes the stored link under the workspace's lock.
func (s *Session) EditLink(ctx context.Context, edit func()) error {
	_, err := s.Do(ctx, Operation{ReadsOnly: true}, func(*report.Draft) error {
		edit()
		return s.Link.Save()
	})
	return err
}
