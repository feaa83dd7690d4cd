// Package identity tells a directory from another that has taken its path: a
// workspace that was cloned anew or restored, or a volume that is no longer mounted.
package identity

import (
	"cmp"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/fs/rootfs"
)

// File identifies an inode. Its number is used again once it is deleted, but not with the same time of birth.
type File struct {
	Inode uint64
	// Birth is 0 on a disk that does not keep it.
	Birth int64
}

// Code implements codec.Value.
func (f *File) Code(c *codec.Codec) {
	codec.Uint(c, &f.Inode)
	c.Int(&f.Birth)
}

func fileOf(dir rootfs.Dir) File {
	info, _ := dir.Stat()
	return File{Inode: info.Inode, Birth: dir.Birth()}
}

// Witness is an entry of a root, or the root itself as ".". No copy can have its inode and time of change.
type Witness struct {
	Name  string
	Inode uint64
	Ctime int64
}

// Code implements codec.Value.
func (w *Witness) Code(c *codec.Codec) {
	c.String(&w.Name)
	codec.Uint(c, &w.Inode)
	c.Int(&w.Ctime)
}

func witness(dir rootfs.Dir, name string) Witness {
	info, _ := dir.Lstat(name)
	return Witness{Name: name, Inode: info.Inode, Ctime: info.Ctime}
}

// Root identifies a workspace. The zero value is that of none.
type Root struct {
	File
	// Git is its .git directory, which a clone into the same directory replaces, or zero.
	Git File
	// Witnesses stand in for a time of birth that the disk does not keep.
	Witnesses []Witness
}

// Code implements codec.Value.
func (r *Root) Code(c *codec.Codec) {
	r.File.Code(c)
	r.Git.Code(c)
	codec.Values(c, &r.Witnesses)
}

// Known reports whether r identifies anything.
func (r Root) Known() bool { return r.Inode != 0 }

// Check returns the identity of dir, and reports whether it is the workspace that r identifies.
func (r Root) Check(dir rootfs.Dir) (now Root, same bool) {
	now.File = fileOf(dir)
	if git, err := dir.OpenDir(".git"); err == nil {
		now.Git = fileOf(git)
		git.Close()
	}
	return r.compare(dir, now)
}

func (r Root) compare(dir rootfs.Dir, now Root) (_ Root, same bool) {
	same = now.File == r.File && (now.Git == r.Git || now.Git == File{} || r.Git == File{})
	if same && now.Git == (File{}) {
		// A clone may be about to take the place of the one that was removed.
		now.Git = r.Git
	}
	if now.Birth != 0 {
		return now, same
	}
	now.Witnesses = slices.DeleteFunc(slices.Clone(r.Witnesses), func(w Witness) bool { return witness(dir, w.Name) != w })
	same = same && len(now.Witnesses) > 0
	if !same || len(now.Witnesses) < len(r.Witnesses) {
		now.Witnesses = witnesses(dir)
	}
	return now, same
}

// witnesses chooses the entries that have gone longest without a change, and so are likely to go on so.
func witnesses(dir rootfs.Dir) []Witness {
	const enough = 8
	names, _ := dir.List()
	all := []Witness{witness(dir, ".")}
	for _, name := range names {
		all = append(all, witness(dir, name))
	}
	all = slices.DeleteFunc(all, func(w Witness) bool { return w.Inode == 0 })
	slices.SortStableFunc(all, func(a, b Witness) int { return cmp.Compare(a.Ctime, b.Ctime) })
	return all[:min(len(all), enough)]
}

// At returns the identity of the directory at path, or zero if there is none.
func At(path string) File {
	root, err := rootfs.Open(path)
	if err != nil {
		return File{}
	}
	defer root.Close()
	return fileOf(root.Dir)
}
