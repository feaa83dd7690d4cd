package session

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
)

// Checked refuses bad settings, and returns the rest in the form in which a link keeps them.
func Checked(root string, s link.Settings) (link.Settings, error) {
	if _, err := ignore.Compile(slices.Concat(s.Exclude, s.Include, s.PullInclude)); err != nil {
		return s, err
	}
	if _, err := gitsync.ParseHistory(s.History); err != nil {
		return s, err
	}
	if !slices.Contains([]string{"", link.ReadWrite, link.ReadOnly, link.NoAccess}, s.Access) {
		return s, fault.New(fault.Usage, "usage", quote.Name(s.Access)+" is no kind of access", "use rw, ro or none")
	}
	err := checkSetup(s)
	if err == nil {
		err = config.ValidateSprite(s.Sprite)
	}
	if s.Config != "" && err == nil {
		s.Config, err = filepath.Abs(s.Config)
	}
	s.Secrets = slices.Clone(s.Secrets)
	for i := 0; i < len(s.Secrets) && err == nil; i++ {
		s.Secrets[i], err = checkedSecret(root, s.Secrets[i])
	}
	return s, err
}

func checkedSecret(root string, secret link.Secret) (link.Secret, error) {
	if !filepath.IsAbs(secret.Local) {
		secret.Local = filepath.Join(root, secret.Local)
	}
	secret.Local = filepath.Join(RealPath(filepath.Dir(secret.Local)), filepath.Base(secret.Local))
	if info, err := os.Stat(secret.Local); err != nil || !info.Mode().IsRegular() {
		return secret, fault.New(fault.Usage, "no_secret", "the secret "+quote.Name(secret.Local)+" is not a file", "name an existing file, as in `--secret .env`")
	}
	if rel, err := filepath.Rel(root, secret.Local); err == nil && filepath.IsLocal(rel) {
		secret.Remote = cmp.Or(secret.Remote, rel)
	}
	secret.Remote = path.Clean(cmp.Or(secret.Remote, filepath.Base(secret.Local)))
	if InWorkspace(secret.Remote) && (!filepath.IsLocal(secret.Remote) || secret.Remote == "." || tree.Reserved(secret.Remote)) {
		return secret, fault.New(fault.Usage, "usage", "a secret cannot go to "+quote.Name(secret.Remote), "name a file in the remote workspace, an absolute path, or one that starts with ~/")
	}
	return secret, nil
}

// InWorkspace reports whether a remote path is relative to the workspace.
func InWorkspace(remote string) bool { return !path.IsAbs(remote) && !strings.HasPrefix(remote, "~/") }

// Access returns the link's kind of access.
func (s *Session) Access() string {
	return cmp.Or(s.Link.Settings.Access, s.Config.Access, link.ReadWrite)
}

// PullInclude returns the patterns of paths that are fetched although ignored, and never pushed.
func (s *Session) PullInclude() []string {
	return slices.Concat(s.Config.PullInclude, s.Link.Settings.PullInclude)
}

// Private returns the patterns of paths that no sync may touch: secrets, and sow's own state.
func (s *Session) Private() []string {
	patterns := ignore.Inside(s.Root, s.StateDir)
	for _, secret := range s.Link.Settings.Secrets {
		if patterns = append(patterns, ignore.Inside(s.Root, secret.Local)...); InWorkspace(secret.Remote) {
			patterns = append(patterns, ignore.Literal(secret.Remote))
		}
	}
	return patterns
}

// Rules returns the link's selection: what is pushed.
func (s *Session) Rules() ignore.Options {
	own := s.Link.Settings
	rules := ignore.Options{
		All:     own.All,
		Exclude: slices.Concat(s.Config.Exclude, own.Exclude, s.PullInclude(), s.Private()),
		Include: slices.Concat(s.Config.Include, own.Include),
	}
	if s.Access() == link.NoAccess {
		rules.Exclude = append(rules.Exclude, "*")
	}
	return rules
}

// Selection returns the link's selection, to be asked about single paths.
func (s *Session) Selection(ctx context.Context) (*tree.Selection, error) {
	return s.Tree.Selection(ctx, s.Rules())
}

// Git returns the link's git, as it stands on both sides. The remote must have been greeted.
func (s *Session) Git(ctx context.Context, selection *tree.Selection) (*gitsync.Link, error) {
	git, err := s.LocalGit(ctx, selection)
	git.Remote, git.Channel = s.remote.welcome.Git, s.Peer().Git()
	return git, err
}

// KeepGit stores what git has learnt and done.
func (s *Session) KeepGit(git *gitsync.Link) error {
	s.remote.welcome.Git = git.Remote
	return s.Link.Save()
}
