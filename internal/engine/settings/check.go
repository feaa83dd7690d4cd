package settings

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/cache/bucket"
	"github.com/sow/sow/internal/fs/identity"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
)

// Checked refuses bad settings, and returns the rest in the form in which a link keeps them.
func Checked(root string, s link.Settings) (link.Settings, error) {
	if err := ignore.Check(slices.Concat(s.Exclude, s.Include, s.PullInclude, s.Hold)); err != nil {
		return s, err
	}
	if _, err := gitsync.ParseHistory(s.History); err != nil {
		return s, err
	}
	if !slices.Contains([]string{"", link.ReadWrite, link.ReadOnly, link.NoAccess}, s.Access) {
		return s, fault.New(fault.Usage, "usage", quote.Name(s.Access)+" is no kind of access", "use rw, ro or none")
	}
	if err := bucket.Check(s.Cache); err != nil {
		return s, err
	}
	err := checkSetup(s)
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
		return secret, fault.New(fault.Usage, "no_secret", "the secret "+quote.Name(secret.Local)+" is not a file",
			"name an existing file, as in `--secret .env`")
	}
	if rel, err := filepath.Rel(root, secret.Local); err == nil && filepath.IsLocal(rel) {
		secret.Remote = cmp.Or(secret.Remote, rel)
	}
	secret.Remote = path.Clean(cmp.Or(secret.Remote, filepath.Base(secret.Local)))
	if InWorkspace(secret.Remote) && (!filepath.IsLocal(secret.Remote) || secret.Remote == "." || tree.Reserved(secret.Remote)) {
		return secret, fault.New(fault.Usage, "usage", "a secret cannot go to "+quote.Name(secret.Remote),
			"name a file in the remote workspace, an absolute path, or one that starts with ~/")
	}
	return secret, nil
}

// InWorkspace reports whether a remote path is relative to the workspace.
func InWorkspace(remote string) bool { return !path.IsAbs(remote) && !strings.HasPrefix(remote, "~/") }

// RealPath is identity.RealPath for as much of an absolute path as exists.
func RealPath(path string) string {
	if resolved, err := identity.RealPath(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(RealPath(filepath.Dir(path)), filepath.Base(path))
}

// Edited returns settings as edit leaves them, if what it sets passes check, which includes [Checked]. A secret or a
// pattern that was there before is not checked again, so that it stands in no edit's way.
func Edited(root string, before link.Settings, edit func(*link.Settings), check func(string, link.Settings) (link.Settings, error)) (link.Settings, error) {
	secrets := slices.Clone(before.Secrets)
	patterns := slices.Concat(before.Exclude, before.Include, before.PullInclude, before.Hold)
	after := before
	edit(&after)
	fresh := after
	fresh.Secrets = nil
	for _, list := range []*[]string{&fresh.Exclude, &fresh.Include, &fresh.PullInclude, &fresh.Hold} {
		*list = slices.DeleteFunc(slices.Clone(*list), func(pattern string) bool { return slices.Contains(patterns, pattern) })
	}
	fresh, err := check(root, fresh)
	after.Config = fresh.Config
	for i := 0; i < len(after.Secrets) && err == nil; i++ {
		if !slices.Contains(secrets, after.Secrets[i]) {
			after.Secrets[i], err = checkedSecret(root, after.Secrets[i])
		}
	}
	return after, err
}
