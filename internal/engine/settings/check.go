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

// RealPath resolves the symlinks in as much of an absolute path as exists.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(RealPath(filepath.Dir(path)), filepath.Base(path))
}
