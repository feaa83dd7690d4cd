package pullback

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// keptSource finds the content of displaced versions: in the undo data, in the store, or on the remote. It implements delta.Source.
type keptSource struct {
	*session.Operation
	all []*undo.Operation
	// files has the content that is here in a file, and stored that which the store has.
	files  map[manifest.Hash]string
	stored map[manifest.Hash]bool
}

// gather makes sure of the content of versions, and returns those that it can give.
// A file that was written after it was displaced is given as it is now.
func (s *keptSource) gather(ctx context.Context, versions []undo.Version) ([]undo.Version, error) {
	wanted := map[manifest.Hash]bool{}
	for _, v := range versions {
		wanted[v.Hash] = true
	}
	candidates := s.Undo.Locate(s.all, wanted)
	// A file that was renamed is kept nowhere but under its new name.
	for hash, paths := range delta.Locate(s.Baseline.Tree, wanted) {
		for _, path := range paths {
			candidates[hash] = append(candidates[hash], filepath.Join(s.Host.Root, path))
		}
	}
	s.files, s.stored = map[manifest.Hash]string{}, map[manifest.Hash]bool{}
	var remote []*undo.Version
	for i := range versions {
		v := &versions[i]
		if v.Kind == manifest.File && !s.findHere(*v, candidates[v.Hash]) && len(v.Operation.Displaced) > 0 {
			remote = append(remote, v)
		}
	}
	if err := s.fetch(ctx, remote); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(versions, func(v undo.Version) bool {
		gone := v.Kind == manifest.File && !s.has(v.Entry)
		if gone {
			s.Result.Problem(v.Path, link.Expired, "")
		}
		return gone
	}), nil
}

func (s *keptSource) has(e manifest.Entry) bool {
	return e.Size == 0 || s.stored[e.Hash] || s.files[e.Hash] != ""
}

func (s *keptSource) findHere(v undo.Version, candidates []string) bool {
	// A change of mode alone displaces no content.
	candidates = append(candidates, filepath.Join(s.Host.Root, v.Path))
	for _, file := range candidates {
		if !s.has(v.Entry) && startsWith(file, v.Entry) {
			s.files[v.Hash] = file
		}
	}
	// A hash that the remote chose could ask for any content of the store.
	if !s.has(v.Entry) && (!v.Foreign || v.Operation.Kind == "push") {
		s.stored[v.Hash] = s.Host.Store.Has(v.Hash)
	}
	return s.has(v.Entry)
}

// startsWith reports whether a regular file holds the content, to which more may have been appended.
func startsWith(path string, content manifest.Entry) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() < content.Size {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	hash, err := rootfs.File(file.Fd()).Sum(content.Size)
	return err == nil && hash == content.Hash
}

// fetch has the remote send versions, which join the undo data of their operations.
func (s *keptSource) fetch(ctx context.Context, versions []*undo.Version) error {
	if len(versions) == 0 {
		return nil
	}
	welcome, err := s.Remote.Greet(ctx)
	if err != nil || welcome.Contents == protocol.NoRoot {
		return err
	}
	keys := make([]kept.Key, len(versions))
	for i, v := range versions {
		keys[i] = v.Key()
	}
	return s.Remote.ReadKept(keys, s.RoomForKept(), func(next client.NextKept) error {
		for _, v := range versions {
			if err := s.receive(v, next); err != nil {
				return err
			}
		}
		return nil
	})
}

// receive saves what fill writes as the content of v, unless that is absent.
func (s *keptSource) receive(v *undo.Version, fill func(io.Writer) (manifest.Entry, error)) error {
	keeper, err := s.Undo.Files.Keeper(v.Operation.ID, kept.Policy{})
	if err != nil {
		return err
	}
	defer keeper.Close()
	got, err := keeper.Receive(v.Path, fill)
	if err == nil && got.Kind == manifest.File {
		v.Hash, v.Size = got.Hash, got.Size
		s.files[v.Hash] = s.Undo.Files.File(v.Key())
	}
	return err
}

// fileOf returns a file of the undo data that holds a version.
func (s *keptSource) fileOf(v undo.Version) (string, error) {
	err := s.receive(&v, func(to io.Writer) (manifest.Entry, error) {
		return v.Entry, s.read(v.Entry, func(content io.Reader) error {
			_, err := io.Copy(to, content)
			return err
		})
	})
	return s.files[v.Hash], err
}

// read gives use the content of a version that has been gathered.
func (s *keptSource) read(e manifest.Entry, use func(io.Reader) error) error {
	switch {
	case e.Size == 0:
		return use(bytes.NewReader(nil))
	case s.stored[e.Hash]:
		content, ok := s.Host.Store.Get(e.Hash)
		if !ok {
			return fs.ErrNotExist
		}
		return use(bytes.NewReader(content))
	}
	file, err := os.Open(s.files[e.Hash])
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return use(io.LimitReader(file, e.Size))
}

func (*keptSource) Prepare(map[manifest.Hash]bool) {}

func (s *keptSource) Offer(changes []manifest.Change, use func(int, io.Reader)) {
	for i, c := range changes {
		// Content that is not offered is reported by the receiver.
		_ = s.read(c.New, func(content io.Reader) error {
			use(i, content)
			return nil
		})
	}
}
