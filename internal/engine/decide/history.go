package decide

import (
	"slices"
	"strings"

	"github.com/sow/sow/manifest"
)

// History tells who wrote the baseline's version of one path.
type History struct {
	// Head is the version that git has committed, and Base the baseline's.
	Head, Base manifest.Entry
	// Pulled has the remote's changes to the baseline, oldest first. Any other was made on this side.
	Pulled []manifest.Change
	// Text returns the content of a version, if that is a small text file and at hand.
	Text func(manifest.Entry) (string, bool)
}

// sinceHead returns the remote's changes since the baseline last had the committed version,
// newest first, with those in a row joined. It also reports whether this side made any.
func (h History) sinceHead() (remote []manifest.Change, own bool) {
	version := h.Base
	for _, c := range slices.Backward(h.Pulled) {
		follows := c.New.Same(version)
		if version.Same(h.Head) || c.New.Same(h.Head) {
			break
		}
		if follows && len(remote) > 0 {
			remote[len(remote)-1].Old = c.Old
		} else {
			remote = append(remote, c)
		}
		own, version = own || !follows, c.Old
	}
	return remote, own || !version.Same(h.Head)
}

// LastOwn returns the baseline's version from before the remote's latest changes.
func (h History) LastOwn() manifest.Entry {
	version := h.Base
	for _, c := range slices.Backward(h.Pulled) {
		if !c.New.Same(version) {
			break
		}
		version = c.Old
	}
	return version
}

// lines returns a version's lines without their ends, which a checkout may have converted. Absence has none.
func (h History) lines(version manifest.Entry) ([]string, bool) {
	if !version.IsLeaf() {
		return nil, true
	}
	text, ok := h.Text(version)
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, ok
}

// counts says how often each line occurs.
type counts map[string]int

func (c counts) add(lines []string, times int) counts {
	for _, line := range lines {
		c[line] += times
	}
	return c
}

func count(lines []string) counts { return counts{}.add(lines, 1) }

// textChange is the lines of a change's two versions.
type textChange struct{ before, after []string }

// texts reads those of the first changes that are text. It reports whether that is all of them.
func (h History) texts(changes []manifest.Change) (texts []textChange, complete bool) {
	// Each change costs two reads, and only a watch on a file that both sides keep editing has so many.
	const most = 32
	for _, c := range changes[:min(len(changes), most)] {
		before, haveBefore := h.lines(c.Old)
		after, haveAfter := h.lines(c.New)
		if haveBefore && haveAfter {
			texts = append(texts, textChange{before, after})
		}
	}
	return texts, len(texts) == len(changes)
}

// Overwrites reports whether pushing the local version would remove something that the remote wrote
// since Head. If so, it returns the version that the two have in common, for the baseline to go back to.
func (h History) Overwrites(local manifest.Entry) (common manifest.Entry, overwrites bool) {
	remote, _ := h.sinceHead()
	if len(remote) == 0 || !h.Base.IsLeaf() || local.Same(h.Base) || local.IsLeaf() && h.keeps(remote, local) {
		return common, false
	}
	wasBaseline := func(c manifest.Change) bool { return c.Old.Same(local) }
	if local.Same(h.Head) || slices.ContainsFunc(h.Pulled, wasBaseline) {
		return local, true
	}
	return remote[len(remote)-1].Old, true
}

// keeps reports that the local version has what the baseline has of the remote's changes.
func (h History) keeps(remote []manifest.Change, local manifest.Entry) bool {
	if local.Kind == manifest.File && local.Hash == h.Base.Hash {
		return true
	}
	texts, complete := h.texts(remote)
	base, haveBase := h.lines(h.Base)
	now, haveLocal := h.lines(local)
	if !complete || !haveBase || !haveLocal {
		return false
	}
	net := counts{}
	for _, text := range texts {
		net.add(text.after, 1).add(text.before, -1)
	}
	gained := count(now).add(base, -1)
	for line, added := range net {
		if added > 0 && gained[line] < 0 || added < 0 && gained[line] > 0 {
			return false
		}
	}
	return true
}
