package seed

import (
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
)

// guardHome refuses, without Yes, to make a link for the home directory or one above it.
// No list of secrets covers all that such a directory holds.
func guardHome(l *Link, o Options) error {
	if o.Yes || o.DryRun || !holdsHome(l.Root()) {
		return nil
	}
	now, err := session.Of(l).Load()
	if err != nil || now.Link.Stored() || now.Settings.Access() == link.NoAccess {
		return fault.Typed(err)
	}
	return fault.New(fault.Refused, link.CodeNeedsYes,
		quote.Name(l.Root())+" is or holds your home directory, with its histories, browser profiles and keys; nothing was sent",
		"seed a project's directory, or see what would go with --dry-run, and add --yes")
}

func holdsHome(root string) bool {
	workspace, _ := os.Stat(root)
	home, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	if err != nil || !filepath.IsAbs(home) {
		home = "/"
	}
	for dir := home; ; dir = filepath.Dir(dir) {
		// A disk may have several spellings for one directory.
		if info, _ := os.Stat(dir); os.SameFile(workspace, info) {
			return true
		}
		if dir == "/" {
			return false
		}
	}
}
