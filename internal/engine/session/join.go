package session

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
)

// Join opens the links from the directory o.Dir itself to each of targets.
// If a workspace above it is linked to one of them, they are that workspace's links.
// One that does not exist yet is stored only when its first operation goes ahead.
func Join(o Options, targets ...string) ([]*link.Link, error) {
	if len(targets) == 0 || o.Name != "" && len(targets) > 1 {
		return nil, fault.New(fault.Usage, "usage", "a name goes with exactly one target", "give one target, or leave --name out")
	}
	stateDir, w, err := o.workspace(registry.At)
	if err != nil {
		return nil, err
	}
	existing, err := w.Links()
	if err != nil {
		return nil, fault.From(err)
	}
	places := make([]transport.Target, len(targets))
	for i, text := range targets {
		if places[i], err = o.target(stateDir, w.Root, text, existing); err != nil {
			return nil, err
		}
	}
	if parent, ok := enclosing(stateDir, w, places); ok {
		o.Dir = parent.Root
		return Join(o, targets...)
	}
	links, err := linksTo(w, existing, places, o.Name)
	if err != nil {
		return nil, err
	}
	return o.start(stateDir, w, links)
}

// linksTo returns one link for each of the targets that differ: an existing one, or a new one.
// A name, if given, is that of the only target's link.
func linksTo(w registry.Workspace, existing []*registry.Link, targets []transport.Target, name string) ([]*registry.Link, error) {
	byTarget := map[string]*registry.Link{}
	for _, l := range slices.Backward(existing) {
		byTarget[l.Target] = l
	}
	seen, perHost := map[string]bool{}, map[string]int{}
	var distinct []transport.Target
	for _, target := range targets {
		if text := target.String(); !seen[text] {
			seen[text], distinct = true, append(distinct, target)
			perHost[target.Host]++
		}
	}
	taken := registry.Taken(w.Names())
	var links []*registry.Link
	for _, target := range distinct {
		l := byTarget[target.String()]
		switch {
		case l == nil && name == "":
			l = w.New(taken.Derive(nameHints(target, perHost)...), target.String())
		case l == nil:
			if err := taken.Check(name); err != nil {
				return nil, err
			}
			l = w.New(name, target.String())
		case name != "" && name != l.Name:
			return nil, fault.New(fault.Usage, "name_taken", "the link to "+quote.Name(l.Target)+" is called "+l.Name,
				"leave --name out, or run `sow link rename "+l.Name+" "+quote.Word(name)+"`")
		}
		links = append(links, l)
	}
	return links, nil
}

// enclosing returns the workspace above w that is linked to one of the targets. A
// link from w itself would nest the project in its own copy.
func enclosing(stateDir string, w registry.Workspace, targets []transport.Target) (registry.Workspace, bool) {
	if len(w.Names()) > 0 || w.Root == filepath.Dir(w.Root) {
		return w, false
	}
	parent, err := registry.Find(stateDir, filepath.Dir(w.Root))
	if err != nil {
		return w, false
	}
	// A link that cannot be read is for that workspace's own commands to report.
	links, _ := parent.Links()
	return parent, slices.ContainsFunc(links, func(l *registry.Link) bool {
		return slices.ContainsFunc(targets, func(t transport.Target) bool { return t.String() == l.Target })
	})
}

// nameHints returns what a link to target may be named after: its host, unless
// that is also another's of those that are made with it, and its directory.
func nameHints(target transport.Target, perHost map[string]int) []string {
	dir := path.Base(target.Path)
	if perHost[target.Host] > 1 {
		return []string{dir, target.Host + "-" + dir}
	}
	return []string{target.Host, dir, target.Host + "-" + dir}
}

// Unlinked opens the directory o.Dir as a link that leads nowhere, and is never stored.
func Unlinked(o Options) (*link.Link, error) {
	stateDir, w, err := o.workspace(registry.At)
	if err != nil {
		return nil, err
	}
	l := w.New(registry.Taken(w.Names()).Derive("unlinked"), os.DevNull)
	return One(o.start(stateDir, w, []*registry.Link{l}))
}

// target reads a target, and refuses a local one that overlaps the workspace.
func (o Options) target(stateDir, root, text string, existing []*registry.Link) (transport.Target, error) {
	scheme, _, _ := strings.Cut(text, "://")
	if provider, ok := o.Providers[transport.Kind(scheme)]; ok && scheme != text {
		in, err := settings.Load(root, stateDir, o.Settings)
		if err != nil {
			return transport.Target{}, err
		}
		return provider.Target(text, in, existing)
	}
	if o.Transport != nil && strings.HasPrefix(text, "/") {
		text = string(transport.Custom) + "://sandbox" + text
	}
	target, err := transport.ParseTarget(text)
	if err != nil || target.Kind != transport.Local {
		return target, err
	}
	target.Path = settings.RealPath(target.Path)
	if target.Path == "/" || root == "/" || manifest.Within(target.Path, root) || manifest.Within(root, target.Path) {
		return target, fault.New(fault.Usage, "target_overlaps",
			"the target "+quote.Name(target.Path)+" and the workspace "+quote.Name(root)+" lie one inside the other",
			"choose a target outside the workspace")
	}
	return target, nil
}
