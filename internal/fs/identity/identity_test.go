package identity

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/fs/rootfs"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func TestARootIsToldFromItsReplacement(t *testing.T) {
	disks := map[string]func(Root, rootfs.Dir) (Root, bool){
		"this disk": Root.Check,
		"a disk that keeps no birth and uses inodes again": func(r Root, dir rootfs.Dir) (Root, bool) {
			return r.compare(dir, Root{File: File{Inode: 7}})
		},
	}
	for disk, check := range disks {
		for _, row := range []struct {
			name, script string
			same         bool
		}{
			{"untouched", "true", true},
			{"edited", "echo 2 >p/a; rm p/b; echo 1 >p/c", true},
			{"renamed and back", "mv p q; mv q p", true},
			{"copied", "mv p old; cp -a old p", false},
			{"made anew", "rm -r p; mkdir -p p/.git p/d; echo 1 >p/a", false},
			{"cloned into the same directory", "rm -r p/* p/.git; mkdir p/.git p/d; echo 1 >p/a", false},
		} {
			dir := t.TempDir()
			look := func(known Root) (Root, bool) {
				root, err := rootfs.Open(filepath.Join(dir, "p"))
				if err != nil {
					t.Fatal(err)
				}
				defer root.Close()
				return check(known, root.Dir)
			}
			// File times move in steps of a few milliseconds.
			shell(t, dir, "mkdir -p p/.git p/d; echo 1 >p/a; echo 1 >p/b; sleep 0.02")
			known, _ := look(Root{})
			shell(t, dir, row.script)
			now, same := look(known)
			if same != row.same {
				t.Errorf("%s, %s: same is %v", disk, row.name, same)
			}
			if _, same := look(now); !same {
				t.Errorf("%s, %s: the new identity is not the root's", disk, row.name)
			}
		}
	}
}
