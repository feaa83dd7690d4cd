package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sow/sow/internal/base/prefix"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// secret returns the node for a secret that git may have committed. It is
// withheld unless it is the version that HEAD holds, or the one that the other side has already.
func (s *scanner) secret(name string, info rootfs.Info, p *place, cached *manifest.Node) manifest.Node {
	n := s.hashed(name, info, p, cached)
	if !n.IsLeaf() || sameContent(n.Entry, p.base.Child(name).Value()) {
		return n
	}
	stored := prefix.Buffer{Limit: 1 << 20}
	committed, err := committedVersion(p.rules, name, "HEAD", &stored)
	if err != nil {
		s.fail(fmt.Errorf("%s: %w", manifest.Join(p.path, name), err))
	}
	whole := committed.Kind == manifest.File && committed.Size == int64(len(stored.Data))
	if sameContent(n.Entry, committed) || whole && n.Kind == manifest.File && isCheckout(p.dir, n, stored.Data) {
		return n
	}
	return opaque(manifest.Secret)
}

// mayBeSent reports a file that is not known to be the version that the other side has.
func mayBeSent(info rootfs.Info, cached, base *manifest.Node) bool {
	return info.Kind == manifest.File && (!info.Unchanged(cached) || !sameContent(cached.Entry, base.Value()))
}

func sameContent(a, b manifest.Entry) bool {
	a.Exec = b.Exec
	return a.Same(b)
}

// isCheckout reports whether a file is what git makes of a blob by changing its line ends, or by fetching it from LFS.
// No other filter counts: one may be there to put a secret in.
func isCheckout(dir rootfs.Dir, n manifest.Node, blob []byte) bool {
	if manifest.Sum(withCRLF(blob)) == n.Hash {
		return true
	}
	pointer, isPointer := gitcmd.ParseLFSPointer(blob)
	if !isPointer {
		return false
	}
	file, _, err := dir.Open(n.Name)
	if err != nil {
		return false
	}
	defer file.Discard()
	hasher := manifest.NewHasher()
	found, err := gitcmd.LFSPointerTo(io.TeeReader(io.NewSectionReader(file, 0, n.Size), hasher))
	return err == nil && hasher.Sum() == n.Hash && found == pointer
}

func withCRLF(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }

// committedVersion returns what a commit holds for an entry of d, which may be
// nothing. It writes a file's content, as git stores it, to content.
func committedVersion(d *ignore.Dir, name, commit string, content io.Writer) (manifest.Entry, error) {
	at, ok := d.InRepository(name)
	if !ok {
		return manifest.Entry{}, nil
	}
	blob, ok, err := at.Objects.Find(commit, at.Path)
	if err != nil || !ok {
		return manifest.Entry{}, err
	}
	var version manifest.Entry
	if blob.Symlink {
		var target strings.Builder
		_, err = at.Objects.Copy(&target, blob.ID)
		version = manifest.Entry{Kind: manifest.Symlink, Target: target.String()}
	} else {
		hasher := manifest.NewHasher()
		version = manifest.Entry{Kind: manifest.File, Exec: blob.Executable}
		version.Size, err = at.Objects.Copy(io.MultiWriter(hasher, content), blob.ID)
		version.Hash = hasher.Sum()
	}
	if errors.Is(err, gitcmd.ErrNoObject) {
		return manifest.Entry{}, nil
	}
	return version, err
}

// IsSecret reports whether a file is a secret, by its name, by its filter or as a copy, tracked or not. With All, none is.
func (s *Selection) IsSecret(path string) bool {
	dir, name := manifest.Split(path)
	return s.dir(dir).IsSecret(name)
}

// IsEncrypted reports whether git encrypts a file, or has done, so that its working file is not what git stores.
func (s *Selection) IsEncrypted(path string) bool {
	dir, name := manifest.Split(path)
	return s.dir(dir).IsEncrypted(name)
}

// IsIgnored reports whether ignore files leave a file out, be it a secret or not.
func (s *Selection) IsIgnored(path string) bool {
	dir, name := manifest.Split(path)
	return s.dir(dir).IsIgnored(name)
}

// HasStandIn reports a secret whose committed version is not the working file, but
// stands in for it, as a template or the encrypted form does.
func (s *Selection) HasStandIn(path string) bool {
	if !s.IsSecret(path) {
		return false
	}
	committed, err := s.Committed("HEAD", path, io.Discard)
	if err != nil || committed.Kind != manifest.File {
		return false
	}
	cursor := s.w.Root.Cursor()
	defer cursor.Close()
	file, info, err := cursor.Open(path)
	if err != nil {
		return false
	}
	defer file.Discard()
	hash, err := file.Sum(info.Size)
	return err == nil && hash != committed.Hash
}

// RepositoryOf returns the absolute path of the top of the repository that a file belongs to, or "".
func (s *Selection) RepositoryOf(path string) string {
	dir, name := manifest.Split(path)
	at, _ := s.dir(dir).InRepository(name)
	return at.Top
}

// Committed returns the version of path that a commit of its repository
// holds, which may be absent. It writes a file's content, as git stores it, to content.
func (s *Selection) Committed(commit, path string, content io.Writer) (manifest.Entry, error) {
	dir, name := manifest.Split(path)
	return committedVersion(s.dir(dir), name, commit, content)
}
