package watch

import (
	"maps"
	"time"

	"github.com/sow/sow/link"
)

// removalWindow is how long a deletion counts toward the guard against deleting most of a side.
const removalWindow = 10 * time.Minute

// removals sums up one flow's deletions. A file that has come back does not count, and nor
// does one that the same flow had just brought, so that scratch files never add up to a refusal.
type removals struct {
	deleted, added map[link.Path]time.Time
	// confirmed means that another command may have been told to go ahead with them.
	confirmed bool
	swept     time.Time
}

// recent returns the number of deletions that count.
func (r *removals) recent(now time.Time) int {
	if now.Sub(r.swept) >= time.Second {
		r.swept = now
		for _, paths := range []map[link.Path]time.Time{r.deleted, r.added} {
			maps.DeleteFunc(paths, func(_ link.Path, at time.Time) bool { return now.Sub(at) > removalWindow })
		}
	}
	return len(r.deleted)
}

// record takes a batch, which passed the guards or was refused.
func (r *removals) record(result *link.Result, passed bool, now time.Time) {
	if r.deleted == nil || r.confirmed && passed {
		r.deleted, r.added = map[link.Path]time.Time{}, map[link.Path]time.Time{}
	}
	r.confirmed = false
	// Of the deleted files, only this many were not renamed.
	removed, renamed := result.Removed, result.Deleted-result.Removed
	for _, c := range result.Changes {
		_, young := r.added[c.Path]
		_, back := r.deleted[c.Path]
		switch {
		case c.Type == "directory":
		case c.Action == link.Added && back:
			delete(r.deleted, c.Path)
		case c.Action == link.Added && renamed > 0:
			renamed--
		case c.Action == link.Added:
			r.added[c.Path] = now
		case c.Action == link.Deleted && young:
			delete(r.added, c.Path)
		case c.Action == link.Deleted && removed > 0:
			r.deleted[c.Path] = now
			removed--
		}
	}
}
