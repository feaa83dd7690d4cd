package report

import (
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Home returns what stays on the host, of a local tree.
func Home(local *manifest.Node) link.Home {
	var home link.Home
	for path, n := range local.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Opaque || n.Kind == manifest.Symlink }) {
		switch dir, _ := manifest.Split(path); {
		case n.Kind == manifest.Symlink:
			if hold.LeavesRoot(path, n.Target) {
				home.OutsideLinks = append(home.OutsideLinks, link.Path(path))
			}
		case n.Why == manifest.Secret:
			home.Withheld = append(home.Withheld, link.Path(path))
		case dir == "" && n.Why <= manifest.Excluded:
			home.Ignored = append(home.Ignored, link.Path(path))
		}
	}
	return home
}
