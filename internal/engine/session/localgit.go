package session

import (
	"cmp"
	"context"

	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
)

// LocalGit returns the link's git with only this side filled in, which needs no connection.
func (s *Session) LocalGit(ctx context.Context, selection *tree.Selection) (*gitsync.Link, error) {
	text := cmp.Or(s.Link.Settings.History, s.Config.History)
	if s.Access() != link.ReadWrite {
		text = "none"
	}
	history, err := gitsync.ParseHistory(text)
	if err == nil {
		err = s.Link.Git.SetHistory(history)
	}
	return &gitsync.Link{
		Root: s.Root, Name: s.Link.Name, ScratchDir: s.cacheDir(), Memory: &s.Link.Git, Local: s.git.Read(ctx),
		Selected: func(path string) bool { return selection.Selects(path, false) },
	}, err
}
