package undo

import (
	"slices"
	"time"

	"github.com/sow/sow/manifest"
)

// Limit is the size of a link's saved files from which they are thinned outside a watch too.
const Limit = 2 << 30

// Thin removes the saved files, but for the newest keep bytes, of passing versions: those
// that a pull brought after since, and that the next pull of the path replaced untouched.
// No version that was made or merged on the host is among them.
func (l *Log) Thin(since time.Time, keep int64) error {
	all, err := l.All()
	if err != nil {
		return err
	}
	type file struct {
		path string
		size int64
	}
	var passing []file
	brought := map[string]manifest.Entry{}
	for _, o := range slices.DeleteFunc(all, func(o *Operation) bool { return o.ID < since.UnixNano() }) {
		renamedFrom := manifest.Renames(o.Writes)
		for _, c := range o.Writes {
			was := brought[c.Path]
			delete(brought, c.Path)
			if o.Kind != "pull" || !c.NeedsContent() {
				continue
			}
			if was.Kind == manifest.File && was.Same(c.Old) {
				passing = append(passing, file{l.File(o, c.Reverse()), c.Old.Size})
			}
			// A file that only got a new name may have been made here.
			if i, ok := manifest.Search(o.Baseline, c.Path); ok && o.Baseline[i].New.Same(c.New) && renamedFrom[c.Path] == "" {
				brought[c.Path] = c.New
			}
		}
	}
	surplus := map[string]bool{}
	for _, f := range slices.Backward(passing) {
		keep -= f.size
		surplus[f.path] = keep < 0
	}
	return l.Files.Remove(func(_ int64, file string) bool { return surplus[file] })
}

// Bound thins all passing versions, once the saved files take more than limit.
func (l *Log) Bound(limit int64) error {
	if !l.Files.Outgrown(limit) {
		return nil
	}
	return l.Thin(time.Unix(0, 0), limit/2)
}
