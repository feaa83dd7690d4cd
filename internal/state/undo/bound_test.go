package undo

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

func TestBoundThinsPassingVersionsOnlyPastTheLimit(t *testing.T) {
	const size, pulls = 100_000, 8
	content := func(n int) string { return strings.Repeat(fmt.Sprint(n), size) }
	version := func(n int) manifest.Entry {
		return manifest.Entry{Kind: manifest.File, Size: size, Hash: manifest.Sum([]byte(content(n)))}
	}
	l := Open(t.TempDir())
	var files []string
	for n := range pulls {
		o, err := l.Start("pull")
		must(t, err)
		o.Writes = []manifest.Change{{Path: "f", Old: version(n), New: version(n + 1)}}
		o.Baseline = o.Writes
		keeper, err := l.Keeper(o)
		must(t, err)
		name := keeper.Admit(o.Writes[0], rootfs.Info{Size: size})
		must(t, keeper.Copy(name, strings.NewReader(content(n)), 0))
		must(t, keeper.Flush())
		keeper.Close()
		files = append(files, l.File(o, o.Writes[0].Reverse()))
	}
	// The first was made here, and half of the limit stays of the newest.
	for _, c := range []struct {
		limit int64
		want  string
	}{{10 * size, "01234567"}, {4 * size, "067"}} {
		must(t, l.Bound(c.limit))
		left := ""
		for n, file := range files {
			if _, err := os.Stat(file); err == nil {
				left += fmt.Sprint(n)
			}
		}
		if left != c.want {
			t.Errorf("within %d, versions %s are left, want %s", c.limit, left, c.want)
		}
	}
}
