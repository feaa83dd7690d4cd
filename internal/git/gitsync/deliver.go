package gitsync

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/sow/sow/internal/base/quote"
)

// withheld returns the test for paths that history must not carry, or nil if the user has asked for history regardless.
func (l *Link) withheld(dir string) func(path string) bool {
	if l.Memory.History != HistoryDefault {
		return nil
	}
	return func(path string) bool { return !l.Selected(under(dir, path)) }
}

// obstacle says why a commit or tree cannot go to a remote that has base, or returns "".
func (r *repo) obstacle(base, tip string, withheld func(string) bool) string {
	if len(r.missing(distinct(tip))) > 0 {
		return "this partial clone has not fetched all of its files"
	}
	if withheld == nil {
		return ""
	}
	if paths := filter(pathsOf("", filter(r.diff(base, tip), change.writes)), withheld); len(paths) > 0 {
		return "the selection leaves out " + quote.Some(paths) + ", which git tracks"
	}
	return ""
}

// deliver chooses what the remote gets of one repository, and sends it. It reports whether the commits went.
func (p *Push) deliver(leg *pushLeg, refs localRefs) bool {
	memory, head, path := p.link.Memory, leg.local.Head, leg.local.Path
	s := survey{head: head, since: leg.memory.head, history: memory.History, withheld: p.link.withheld(path)}
	if !memory.deepen {
		s.haves, s.cuts = leg.report.commits, leg.report.shallow
	}
	defers := p.link.DefersHistory && s.history == HistoryAll && leg.remote.Head == "" && !memory.deepen
	if defers {
		s.history = HistoryDefault
	}
	var base string
	if slices.Contains(s.haves, leg.memory.head) && leg.remote.Head != "" {
		base = leg.memory.head
	}
	tree := p.sentIndex(leg)
	for _, tip := range distinct(head, tree) {
		if why := leg.obstacle(base, tip, s.withheld); why != "" {
			p.holdBack(leg, why)
			return false
		}
	}
	s.others = filter(distinct(targets(refs.tracking)...), func(other string) bool {
		return other != head && leg.obstacle(head, other, s.withheld) == ""
	})
	s.tagged = setOf(transform(refs.tags, func(t tag) string { return t.commit }))
	sel := leg.choose(s)
	p.deferred = p.deferred || defers && sel.shortened
	view, done := leg.cutAt(slices.Concat(s.cuts, sel.cuts))
	defer done()
	tags := view.tagsOnRemote(refs.tags, sel.sent, s.haves)
	leg.tags = xxhash.Sum64(fmt.Append(nil, tags))
	if leg.tags == leg.memory.tags && leg.remote.Head == base && base != "" {
		tags = nil
	}
	leg.planRefs(refs, sel.tips, tags)

	revisions := revRange(slices.Concat(sel.tips, targets(tags)), s.haves)
	if tree != head {
		revisions += tree + "\n"
		if head != "" && sel.had(head) {
			revisions += "^" + head + "^{tree}\n"
		}
	}
	d := delivery{creation: leg.creation, shallow: sel.cuts, tree: tree}
	if p.Switching {
		d.rehearse, d.goal = true, leg.finishing.goal
	}
	plan := p.planCache(leg, view, sel)
	if p.link.offline {
		p.link.Cache.Offer(p.ctx, plan.objects)
		return false
	}
	var beside sync.WaitGroup
	beside.Go(func() { p.noteCuts(leg, sel) })
	beside.Go(func() { p.studyFiles(leg, base, tree) })
	var packs []packer
	if got := p.throughCache(leg, plan); len(got) > 0 {
		packs = []packer{view.packerOfRest(revisions, got)}
	} else {
		packs = view.packers(p.link.route(), revisions, s, sel)
	}
	o := p.store(path, d, packs)
	beside.Wait()
	if len(o.unsafe) > 0 {
		p.refuse("git_not_carried", "the remote has staged its own "+quote.Some(o.unsafe)+where(path), unstageRemote(path))
	}
	if p.failed() {
		return false
	}
	leg.memory.crossed(sel.tips...)
	if leg.finishing.move {
		leg.memory.sent = head
	}
	return true
}

func (p *Push) holdBack(leg *pushLeg, why string) {
	message := "commits stay here" + where(leg.local.Path) + ": " + why
	next := "stop tracking it, or select it, or send it in history all the same with `sow push --history all`"
	if leg.partial && p.link.Memory.History != HistoryDefault {
		next = "check all files out, then run the same command again"
	}
	if p.Switching {
		p.refuse("git_withheld", message, next)
	}
	p.unfinished = true
	p.pending("git_withheld", message, next)
}

func (p *Push) noteCuts(leg *pushLeg, sel selection) {
	if len(sel.hidden) > 0 {
		p.note("git_history_cut", "the remote's history"+where(leg.local.Path)+" stops short of commits that hold "+
			quote.Some(sel.hidden.sorted())+", which the selection leaves out", "send them all the same with `sow push --history all`")
	}
	// What a later push sends is not all that the remote has.
	if sel.shortened && p.link.Memory.History == HistoryDefault && len(leg.report.commits) == 0 {
		share := leg.describeShare(len(sel.sent), sel.tips)
		p.note("git_history_short", "the remote got the newest "+share+" commits"+where(leg.local.Path),
			"send the rest with `sow push --history all`")
	}
}

// planRefs decides the refs and the configuration that Finish sets.
func (leg *pushLeg) planRefs(refs localRefs, tips []string, tags []ref) {
	q := &leg.finishing
	tracking := filter(refs.tracking, func(r ref) bool { return slices.Contains(tips, r.id) })
	q.refs = slices.Concat(tracking, tags)
	if lookup(tracking, strings.TrimPrefix(refs.originHead, "refs/")) != "" {
		q.originHead = refs.originHead
	}
	q.settings = leg.settings(leg.local.Branch)
	q.lfs = leg.config["filter.lfs.clean"] != "" &&
		(exists(leg.lfsObjects()) || bytes.Contains(readFile(filepath.Join(leg.Top, ".gitattributes")), []byte("filter=lfs")))
}

// studyFiles finds, among the files that differ from base in tree, those that
// equal their blobs and those that the remote's git is to overlook.
func (p *Push) studyFiles(leg *pushLeg, base, tree string) {
	changes := filter(leg.diff(base, tree), change.writes)
	if len(changes) == 0 {
		return
	}
	dirty, overlooked := leg.modified(), leg.overlooked()
	sparse := leg.config["core.sparsecheckout"] == "true"
	var paths, ids []string
	for _, ch := range changes {
		path := leg.inWorkspace(ch.path)
		switch {
		case overlooked(ch.path), sparse && !dirty[ch.path] && !exists(filepath.Join(leg.Top, ch.path)):
			leg.finishing.unwatched = append(leg.finishing.unwatched, ch.path)
		case !dirty[ch.path] && (ch.to.mode == modeFile || ch.to.mode == modeExecutable):
			paths, ids = append(paths, path), append(ids, ch.to.id)
		}
	}
	for i, text := range leg.describeObjects(ids, "%(objectsize)") {
		if size, err := strconv.ParseInt(text, 10, 64); err == nil {
			p.implied[paths[i]] = size
		}
	}
}
