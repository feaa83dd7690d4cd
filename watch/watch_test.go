package watch

import (
	"testing"
	"time"

	"github.com/sow/sow/link"
)

func batchOf(renamed int, action link.Action, paths ...link.Path) *link.Result {
	result := new(link.Result)
	for _, path := range paths {
		result.Changes = append(result.Changes, link.Change{Path: path, Action: action, Type: "file"})
	}
	if action == link.Deleted {
		result.Deleted, result.Removed = len(paths), len(paths)-renamed
	}
	return result
}

func TestRemovalsCountForTenMinutes(t *testing.T) {
	var r removals
	start := time.Unix(1e9, 0)
	for _, step := range []struct {
		what   string
		minute time.Duration
		batch  *link.Result
		want   int
	}{
		{"two deletions", 0, batchOf(0, link.Deleted, "a", "b"), 2},
		{"a deletion and a rename", 5, batchOf(1, link.Deleted, "c", "d"), 3},
		{"one comes back", 6, batchOf(0, link.Added, "a"), 2},
		{"and goes again", 6, batchOf(0, link.Deleted, "a"), 3},
		{"two new files", 7, batchOf(0, link.Added, "scratch", "work"), 3},
		{"a young one goes", 8, batchOf(0, link.Deleted, "scratch"), 3},
		{"the first has aged", 11, new(link.Result), 2},
		{"all have aged", 18, new(link.Result), 0},
		{"an old one goes", 19, batchOf(0, link.Deleted, "work"), 1},
	} {
		now := start.Add(step.minute * time.Minute)
		if r.record(step.batch, true, now); r.recent(now) != step.want {
			t.Fatalf("%s: %d count, want %d", step.what, r.recent(now), step.want)
		}
	}
}

func TestPaceHoldsUpOnlyAWriterThatNeverStops(t *testing.T) {
	var p pace
	now := time.Unix(1e9, 0)
	for range 1000 {
		if p.spend(50_000, now); p.rest(now) > 0 {
			t.Fatal("ten saves a second are held up")
		}
		now = now.Add(100 * time.Millisecond)
	}
	if p.spend(1<<40, now); p.rest(now) > 0 {
		t.Fatal("one large batch holds up the next")
	}
	start := now
	for range 1000 {
		p.spend(0, now)
		now = now.Add(p.rest(now))
	}
	if took := now.Sub(start); took < 95*time.Second || took > 101*time.Second {
		t.Errorf("1000 batches on end take %v", took)
	}
}
