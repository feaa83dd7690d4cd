package gitsync

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/fault"
)

// withheld returns the test for paths that history must not carry, or nil if the user has asked for history regardless.
func (l *Link) withheld(dir string) func(path string) bool {
	if l.Memory.History != HistoryDefault {
		return nil
	}
	return func(path string) bool { return !l.Selected(under(dir, path)) }
}

// obstacle says why a commit or tree cannot go to a remote that has base, or returns "".
func (r *repo) obstacle(ctx context.Context, base, tip string, withheld func(string) bool) (string, error) {
	if missing, err := r.missing(ctx, distinct(tip)); err != nil || len(missing) > 0 {
		return "this partial clone has not fetched all of its files", err
	}
	if withheld == nil {
		return "", nil
	}
	changes, err := r.diff(ctx, base, tip)
	if paths := pathsOf("", filter(changes, func(ch change) bool { return ch.to.id != "" && withheld(ch.path) })); len(paths) > 0 {
		return "the selection leaves out " + some(paths) + ", which git tracks", err
	}
	return "", err
}

// deliver chooses what the remote gets of one repository, and sends it.
func (p *Push) deliver(ctx context.Context, leg *pushLeg, refs localRefs) error {
	memory, head, path := p.link.Memory, leg.local.Head, leg.local.Path
	s := survey{head: head, since: leg.memory.head, history: memory.History, tagged: set{}, withheld: p.link.withheld(path)}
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
	tree, err := p.sentIndex(ctx, leg)
	if err != nil {
		return err
	}
	for _, tip := range distinct(head, tree) {
		if why, err := leg.obstacle(ctx, base, tip, s.withheld); err != nil {
			return err
		} else if why != "" {
			return p.holdBack(leg, why)
		}
	}
	for _, other := range distinct(targets(refs.tracking)...) {
		if why, err := leg.obstacle(ctx, head, other, s.withheld); err != nil {
			return err
		} else if why == "" && other != head {
			s.others = append(s.others, other)
		}
	}
	for _, t := range refs.tags {
		s.tagged[t.commit] = true
	}
	sel, err := leg.choose(ctx, s)
	if err != nil {
		return err
	}
	p.deferred = p.deferred || defers && sel.shortened
	view, done, err := leg.cutAt(slices.Concat(s.cuts, sel.cuts))
	if err != nil {
		return err
	}
	defer done()
	tags, err := view.tagsOnRemote(ctx, refs.tags, sel.sent, s.haves)
	if err != nil {
		return err
	}
	if leg.tags = xxhash.Sum64(fmt.Append(nil, tags)); leg.tags == leg.memory.tags && leg.remote.Head == base && base != "" {
		tags = nil
	}
	leg.planRefs(refs, sel.tips, tags)

	revisions := each("", slices.Concat(sel.tips, targets(tags)), "\n") + each("^", s.haves, "\n")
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
	plan, err := p.planCache(ctx, leg, view, sel)
	if err != nil {
		return err
	}
	if p.link.offline {
		p.link.Cache.Offer(ctx, plan.objects)
		return nil
	}
	var o outcome
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.noteCuts(groupCtx, leg, sel) })
	group.Go(func() error { return p.studyFiles(groupCtx, leg, base, tree) })
	group.Go(func() error {
		got, err := p.throughCache(ctx, leg, plan)
		packs := []packer{view.packerOfRest(revisions, got)}
		if err == nil && len(got) == 0 {
			packs, err = view.packers(ctx, p.link.route(), revisions, s, sel)
		}
		if err == nil {
			o, err = p.link.store(ctx, path, d, packs)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if len(o.unsafe) > 0 {
		return fault.New(fault.Refused, "git_not_carried", "the remote has staged its own "+some(o.unsafe)+where(path), unstageRemote(path))
	}
	leg.memory.crossed(sel.tips...)
	if leg.finishing.move {
		leg.memory.sent = head
	}
	p.legs = append(p.legs, leg)
	return nil
}

func (p *Push) holdBack(leg *pushLeg, why string) error {
	message := "commits stay here" + where(leg.local.Path) + ": " + why
	next := "stop tracking it, or select it, or send it in history all the same with `sow push --history all`"
	if leg.partial && p.link.Memory.History != HistoryDefault {
		next = "check all files out, then run the same command again"
	}
	if p.Switching {
		return fault.New(fault.Refused, "git_withheld", message, next)
	}
	p.unfinished = true
	p.pending("git_withheld", message, next)
	return nil
}

func (p *Push) noteCuts(ctx context.Context, leg *pushLeg, sel selection) error {
	if len(sel.hidden) > 0 {
		p.note("git_history_cut", "the remote's history"+where(leg.local.Path)+" stops short of commits that hold "+some(sel.hidden.sorted())+
			", which the selection leaves out", "send them all the same with `sow push --history all`")
	}
	// What a later push sends is not all that the remote has.
	if !sel.shortened || p.link.Memory.History != HistoryDefault || len(leg.report.commits) > 0 {
		return nil
	}
	share, err := leg.describeShare(ctx, len(sel.sent), sel.tips)
	p.note("git_history_short", "the remote got the newest "+share+" commits"+where(leg.local.Path), "send the rest with `sow push --history all`")
	return err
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
func (p *Push) studyFiles(ctx context.Context, leg *pushLeg, base, tree string) error {
	changes, err := leg.diff(ctx, base, tree)
	if err != nil || len(changes) == 0 {
		return err
	}
	dirty, err := leg.modified(ctx)
	if err != nil {
		return err
	}
	unwatched := setOf(leg.Index().Unwatched)
	sparse := leg.config["core.sparsecheckout"] == "true"
	var paths, ids []string
	for _, ch := range changes {
		path := under(leg.local.Path, ch.path)
		switch {
		case ch.to.id == "":
		case p.link.Memory.History != HistoryDefault && !p.link.Selected(path), unwatched[ch.path],
			p.link.Overlaid != nil && p.link.Overlaid(path),
			sparse && !dirty[ch.path] && !exists(filepath.Join(leg.Top, ch.path)):
			leg.finishing.unwatched = append(leg.finishing.unwatched, ch.path)
		case !dirty[ch.path] && (ch.to.mode == modeFile || ch.to.mode == modeExecutable):
			paths, ids = append(paths, path), append(ids, ch.to.id)
		}
	}
	sizes, err := leg.lines(ctx, each("", ids, "\n"), "cat-file", "--buffer", "--batch-check=%(objectsize)")
	for i, text := range sizes {
		if size, err := strconv.ParseInt(text, 10, 64); err == nil {
			p.implied[paths[i]] = size
		}
	}
	return err
}

// modified returns the tracked files that differ from the index.
func (r *repo) modified(ctx context.Context) (set, error) {
	records, err := r.status(ctx, "no")
	paths := set{}
	for _, record := range records {
		paths[record[len("XY "):]] = record[1] != ' '
	}
	return paths, err
}
