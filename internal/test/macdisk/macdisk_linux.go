package macdisk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hanwen/go-fuse/v2/fuse/nodefs" //nolint:staticcheck // as for pathfs
	"github.com/hanwen/go-fuse/v2/fuse/pathfs" //nolint:staticcheck // its successor has no calls by path
	"golang.org/x/text/unicode/norm"
)

// serverName is the name under which a test's program serves a disk. That takes a process of its
// own: Go suspends a thread until its child has entered its directory, and may wait for that thread.
const serverName = "macdisk"

func init() {
	if os.Args[0] != serverName {
		return
	}
	if err := serve(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve prints a line once the disk is mounted, and unmounts it when its input ends.
func serve(behind, at string) error {
	paths := pathfs.NewPathNodeFs(disk{pathfs.NewLoopbackFileSystem(behind), behind}, nil)
	// The kernel must cache no name, since it does not know which are one.
	server, _, err := nodefs.Mount(at, paths.Root(), &fuse.MountOptions{DirectMount: true}, &nodefs.Options{})
	if err != nil {
		return err
	}
	go server.Serve()
	fmt.Println("mounted")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return server.Unmount()
}

// Mount shows the directory behind at another, until the test ends. It skips the test where FUSE cannot be mounted.
func Mount(t testing.TB, behind, at string) {
	t.Helper()
	server := &exec.Cmd{Path: "/proc/self/exe", Args: []string{serverName, behind, at}, Stderr: t.Output()}
	input, inErr := server.StdinPipe()
	output, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := fmt.Fscanln(output, new(string)); err != nil {
		t.Skip("this machine cannot mount FUSE:", server.Wait())
	}
	t.Cleanup(func() {
		if err := errors.Join(input.Close(), server.Wait()); err != nil {
			t.Error(err)
		}
	})
}

type disk struct {
	pathfs.FileSystem
	behind string
}

// at returns a path as the directory behind spells it.
func (d disk) at(path string) (spelt string) {
	for name := range strings.SplitSeq(path, "/") {
		entries, _ := os.ReadDir(filepath.Join(d.behind, spelt))
		for _, entry := range entries {
			if strings.EqualFold(norm.NFC.String(entry.Name()), norm.NFC.String(name)) {
				name = entry.Name()
			}
		}
		spelt = filepath.Join(spelt, name)
	}
	return spelt
}

func (d disk) GetAttr(name string, c *fuse.Context) (*fuse.Attr, fuse.Status) {
	return d.FileSystem.GetAttr(d.at(name), c)
}

func (d disk) Chmod(name string, mode uint32, c *fuse.Context) fuse.Status {
	return d.FileSystem.Chmod(d.at(name), mode, c)
}

func (d disk) Chown(name string, uid, gid uint32, c *fuse.Context) fuse.Status {
	return d.FileSystem.Chown(d.at(name), uid, gid, c)
}

func (d disk) Utimens(name string, atime, mtime *time.Time, c *fuse.Context) fuse.Status {
	return d.FileSystem.Utimens(d.at(name), atime, mtime, c)
}

func (d disk) Access(name string, mode uint32, c *fuse.Context) fuse.Status {
	return d.FileSystem.Access(d.at(name), mode, c)
}

func (d disk) Link(from, to string, c *fuse.Context) fuse.Status {
	return d.FileSystem.Link(d.at(from), d.at(to), c)
}

func (d disk) Mkdir(name string, mode uint32, c *fuse.Context) fuse.Status {
	return d.FileSystem.Mkdir(d.at(name), mode, c)
}

func (d disk) Rename(from, to string, c *fuse.Context) fuse.Status {
	from, spelt := d.at(from), d.at(to)
	if from == spelt {
		spelt = filepath.Join(filepath.Dir(from), filepath.Base(to))
	}
	return d.FileSystem.Rename(from, spelt, c)
}

func (d disk) Rmdir(name string, c *fuse.Context) fuse.Status {
	return d.FileSystem.Rmdir(d.at(name), c)
}

func (d disk) Unlink(name string, c *fuse.Context) fuse.Status {
	return d.FileSystem.Unlink(d.at(name), c)
}

func (d disk) Open(name string, flags uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return d.FileSystem.Open(d.at(name), flags, c)
}

func (d disk) Create(name string, flags, mode uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return d.FileSystem.Create(d.at(name), flags, mode, c)
}

func (d disk) Truncate(name string, size uint64, c *fuse.Context) fuse.Status {
	return d.FileSystem.Truncate(d.at(name), size, c)
}

func (d disk) OpenDir(name string, c *fuse.Context) ([]fuse.DirEntry, fuse.Status) {
	return d.FileSystem.OpenDir(d.at(name), c)
}
