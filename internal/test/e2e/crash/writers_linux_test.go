package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/test/e2e"
)

// sides returns the trees that a push or a pull goes from and to.
func (w *world) sides(command string) (sender, receiver e2e.Tree) {
	if command == "pull" {
		return w.Remote, w.Local
	}
	return w.Local, w.Remote
}

func appendTo(tree e2e.Tree, name, text string) {
	file, err := os.OpenFile(tree.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	e2e.Must(tree, err)
	_, err = file.WriteString(text)
	e2e.Must(tree, err)
	e2e.Must(tree, file.Close())
}

func saveByRename(tree e2e.Tree, name, text string) {
	e2e.Must(tree, os.WriteFile(tree.Path(name+".new"), []byte(text), 0o644))
	e2e.Must(tree, os.Rename(tree.Path(name+".new"), tree.Path(name)))
}

// Each directory has one file, which is written just before one of the first six calls that changes a name there.
func TestAWriteBetweenAnyTwoCallsSurvives(t *testing.T) {
	t.Parallel()
	type race struct {
		write   func(tree e2e.Tree, name, text string)
		refused system
		// apart puts the state on other disks than the trees.
		apart bool
	}
	for name, r := range map[string]race{
		"append":                       {write: appendTo},
		"rename":                       {write: saveByRename},
		"append, no swap":              {write: appendTo, refused: noSwap},
		"rename, no swap":              {write: saveByRename, refused: noSwap},
		"rename, no swap, other disks": {write: saveByRename, refused: noSwap, apart: true},
		"append, other disks":          {write: appendTo, apart: true},
		"rename, other disks":          {write: saveByRename, apart: true},
	} {
		for _, command := range []string{"push", "pull"} {
			t.Run(command+", "+name, func(t *testing.T) {
				t.Parallel()
				before, after, callsLeft := e2e.Files{}, e2e.Files{}, map[string]int{}
				for i := range 6 {
					replaced, removed := fmt.Sprint("replaced", i), fmt.Sprint("removed", i)
					added, renamed := fmt.Sprint("added", i), fmt.Sprint("renamed", i)
					callsLeft[renamed], before[renamed+"/was"], after[renamed+"/file"] = i+1, renamed, renamed
					callsLeft[replaced], callsLeft[removed], callsLeft[added] = i+1, i+1, i+1
					before[added+"/stays"], after[added+"/stays"], after[added+"/file"] = "", "", "new"
					before[replaced+"/file"], before[removed+"/file"], before[removed+"/stays"] = "old", "old", ""
					after[replaced+"/file"], after[removed+"/stays"] = "new", ""
				}
				w := newWorld(t, before)
				if r.apart {
					w.smallDisk(w.Local.Root)
					w.smallDisk(w.Remote.Root)
				}
				w.Sow(0, w.seed()...)
				sender, receiver := w.sides(command)
				become(sender, after)
				var written []string
				out, _ := w.stepThrough(w.Command(command), func(s step) syscall.Errno {
					if dir := s.renamesIn(receiver); dir != "" && r.refused[s.call] == 0 {
						if callsLeft[dir]--; callsLeft[dir] == 0 {
							r.write(receiver, dir+"/file", "raced")
							written = append(written, dir+"/file")
						}
					}
					return r.refused[s.call]
				}, nil)
				if out.Exits(3); len(written) < 3 {
					t.Fatalf("only %q were written", written)
				}
				named := out.Stdout + w.try([]string{"push"}).Stdout
				for _, name := range written {
					if strings.Contains(content(receiver, name), "raced") {
						continue
					}
					if w.Sow(0, "restore", name); !strings.Contains(named, name) || !strings.Contains(content(w.Local, name), "raced") {
						t.Errorf("the write to %s is lost, or not named in:\n%s", name, named)
					}
				}
			})
		}
	}
}

// renamesIn returns the top-level directory of tree in which the step changes a name, or "".
func (s step) renamesIn(tree e2e.Tree) string {
	if slices.Contains([]int32{unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINKAT, unix.SYS_UNLINKAT}, s.call) {
		for _, dir := range []string{s.file(0), s.file(2)} {
			if filepath.Dir(dir) == tree.Root && filepath.Base(dir) != ".sow" {
				return filepath.Base(dir)
			}
		}
	}
	return ""
}

func holdOpen(tree e2e.Tree, name string) *os.File {
	file, err := os.OpenFile(tree.Path(name), os.O_RDWR|os.O_APPEND, 0)
	e2e.Must(tree, err)
	tree.Cleanup(func() { _ = file.Close() })
	return file
}

func TestAWriteToADisplacedFileIsSavedAndNamed(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull", "write"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := seeded(t, e2e.Files{"log": "start\n", "stays": ""})
			sender, receiver := w.sides(command)
			log := holdOpen(receiver, "log")
			if command == "write" {
				w.Sow(0, "write", "log")
			} else {
				sender.Write(e2e.Files{"log": "new\n"})
				w.Sow(0, command)
			}
			w.Sow(0, "pull")
			_, err := log.WriteString("late\n")
			e2e.Must(t, err)
			w.Sow(0, "pull").Says("log", "sow restore")
			if out := w.Sow(0, "pull"); strings.Contains(out.Stdout, "restore") {
				t.Errorf("it is named again:\n%s", out.Stdout)
			}
			// It has come home, so the remote is not needed.
			w.Remote.Remove(".")
			e2e.Must(t, os.RemoveAll(w.RemoteState+"/remote"))
			w.Sow(0, "restore", "log")
			holds(w.Local, e2e.Files{"log": "start\nlate\n", "stays": ""})
		})
	}
}

func TestAnOpenFileWaitsWhereItsInodeCannotBeKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"log": "start\n"})
	w.smallDisk(w.Local.Root)
	w.Sow(0, w.seed()...)
	log := holdOpen(w.Local, "log")
	w.Remote.Write(e2e.Files{"log": "new\n"})
	w.Sow(3, "pull").Says("open for writing")
	e2e.Must(t, log.Close())
	w.Sow(0, "pull")
	w.Sow(0, "undo")
	holds(w.Local, e2e.Files{"log": "start\n"})
}

func TestAWriteThroughAMappingIsPulled(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"db": "...."})
	file := holdOpen(w.Remote, "db")
	page, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	e2e.Must(t, err)
	e2e.Must(t, file.Close())
	page[0] = 'a'
	await(t, "the file's time to be trusted", func() bool { return rootfs.Aged(statOf(w.Remote, "db").ModTime().UnixNano(), time.Now()) })
	w.Sow(0, "pull")
	// The page is dirty already, so this changes no timestamp.
	page[1] = 'b'
	e2e.Must(t, unix.Munmap(page))
	w.agreeOn(e2e.Files{"db": "ab.."})
}
