package undo

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/sow/sow/manifest"
)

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
		for _, c := range o.Writes {
			was := brought[c.Path]
			if delete(brought, c.Path); o.Kind != "pull" || !c.NeedsContent() {
				continue
			}
			if was.Kind == manifest.File && was.Same(c.Old) {
				passing = append(passing, file{l.File(o, c.Reverse()), c.Old.Size})
			}
			if i, ok := manifest.Search(o.Baseline, c.Path); ok && o.Baseline[i].New.Same(c.New) {
				brought[c.Path] = c.New
			}
		}
	}
	for _, f := range slices.Backward(passing) {
		if keep -= f.size; keep < 0 {
			if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
