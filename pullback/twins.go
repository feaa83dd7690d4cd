package pullback

import (
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/manifest"
)

// twins returns the new paths that a disk which folds case or accents has under another spelling.
// Where the steps also take that spelling away, it is a rename, and no twin.
func (p *puller) twins(steps []manifest.Step, local *manifest.Node) map[string]bool {
	twins := map[string]bool{}
	for _, s := range steps {
		parent, _ := manifest.Split(s.Path)
		if s.Action == manifest.Take && s.Have.Kind == manifest.Absent && local.At(parent).Kind == manifest.Dir && !p.absent(s.Path) {
			twins[s.Path] = true
		}
	}
	if len(twins) == 0 {
		return twins
	}
	leaving := map[string]bool{}
	for _, s := range steps {
		if s.Action == manifest.Take && s.New.Kind == manifest.Absent {
			leaving[hold.Fold(s.Path)] = true
		}
	}
	for path := range twins {
		twins[path] = !leaving[hold.Fold(path)]
	}
	return twins
}

func hasTwin(path string) error {
	return fault.New(fault.Refused, "name_clash",
		"this disk cannot tell "+quote.Name(path)+" from a name that it has already; nothing was changed",
		"rename one of the two on the remote, then run `sow pull`; or turn it down with --local")
}
