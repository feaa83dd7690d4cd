package watch

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
)

// scribble changes the files below dir at random, and does the same to a copy that no watch touches.
func scribble(ctx context.Context, t *testing.T, seed uint64, dir string, trees ...e2e.Tree) {
	random := rand.New(rand.NewPCG(seed, 0))
	for step := 0; ctx.Err() == nil; step++ {
		pick := func() string { return fmt.Sprintf("%s/d%d", dir, random.IntN(6)) }
		from, to := pick(), pick()
		name := fmt.Sprintf("%s/sub%d/f%d", from, random.IntN(2), random.IntN(5))
		content, action := strings.Repeat(fmt.Sprintln(dir, step), random.IntN(500)), random.IntN(100)
		for _, tree := range trees {
			path, err := tree.Path(name), error(nil)
			switch {
			case action < 3:
				_ = os.RemoveAll(tree.Path(from))
			case action < 10:
				_ = os.Rename(tree.Path(from), tree.Path(to))
			case action < 25:
				_ = os.Remove(path)
			case action < 50:
				if err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path+".new", []byte(content), 0o755)); err == nil {
					err = os.Rename(path+".new", path)
				}
			default:
				err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
			}
			if err != nil {
				t.Error(err)
			}
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
	}
}

type usage struct{ kilobytes, descriptors, watches int }

var resident = regexp.MustCompile(`RssAnon:\s*(\d+)`)

func usageOf(pid int) usage {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	u := usage{descriptors: len(descriptors), watches: watches(pid)}
	if match := resident.FindSubmatch(status); match != nil {
		u.kilobytes, _ = strconv.Atoi(string(match[1]))
	}
	return u
}

func median(samples []usage, field func(usage) int) int {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return field(a) - field(b) })
	return field(sorted[len(sorted)/2])
}

func TestSoak(t *testing.T) {
	t.Parallel()
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SOW_SOAK"), "6s"))
	e2e.Must(t, err)
	content := numbered("still/", 300)
	w := seeded(t, content)
	model := e2e.Tree{TB: t, Root: w.Dir + "/model"}
	model.Write(content)
	x := w.watch()

	ctx, stop := context.WithTimeout(t.Context(), length)
	defer stop()
	var writers sync.WaitGroup
	writers.Go(func() { scribble(ctx, t, 1, "mine", w.Local, model) })
	writers.Go(func() { scribble(ctx, t, 2, "theirs", w.Remote, model) })
	drops := 0
	writers.Go(func() {
		for random := rand.New(rand.NewPCG(3, 0)); ctx.Err() == nil; time.Sleep(time.Duration(200+random.IntN(1500)) * time.Millisecond) {
			if w.signal([]string{linkFile, agentFile}[random.IntN(2)], syscall.SIGKILL) {
				drops++
			}
		}
	})
	var samples []usage
	for ; ctx.Err() == nil || len(samples) < 4; time.Sleep(length / 100) {
		samples = append(samples, usageOf(x.cmd.Process.Pid))
	}
	writers.Wait()
	w.converges()
	w.Local.Is(model.Files())
	x.counts(0, "paused", "")
	x.counts(0, "attention", `"conflict"`)

	// The first quarter is for warming up.
	early, late := samples[len(samples)/4:len(samples)/2], samples[len(samples)*3/4:]
	for _, measure := range []struct {
		name  string
		field func(usage) int
		slack int
	}{
		{"kilobytes", func(u usage) int { return u.kilobytes }, 32 << 10},
		{"descriptors", func(u usage) int { return u.descriptors }, 10},
		{"watches", func(u usage) int { return u.watches }, 30},
	} {
		before, after := median(early, measure.field), median(late, measure.field)
		if t.Logf("%s: %d, then %d", measure.name, before, after); after > before+measure.slack {
			t.Errorf("the %s grow", measure.name)
		}
	}
	t.Logf("%d pushes, %d pulls, %d drops", x.count("pushed", ""), x.count("pulled", ""), drops)
	x.stop()
}
