package gitsync

import (
	"context"
	"encoding/hex"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/manifest"
)

// A first push may go through the cache. The trees and blobs of its commits are divided by path into
// packs, so that a new commit changes few of them. Two gits never write the same bytes for a pack, so it
// is named and checked by the hash of its objects' ids. The link carries the rest: secrets, what is only
// staged, and last the commits, since to have a commit is to have all of it.

// cachedPacks asks the remote to download packs. The reply is a downloads.
type cachedPacks struct {
	creation
	tickets []cache.Ticket
}

func (q *cachedPacks) Code(c *codec.Codec) {
	q.creation.Code(c)
	codec.Values(c, &q.tickets)
}

type downloads []cache.Outcome

func (d *downloads) Code(c *codec.Codec) { codec.Values(c, (*[]cache.Outcome)(d)) }

// FillCache offers l.Cache the packs of a first push, with no remote.
func (l Link) FillCache(ctx context.Context) error {
	l.Remote, l.Memory, l.offline = State{HasGit: true}, &Memory{History: l.Memory.History}, true
	_, err := l.Push(ctx, PushOptions{})
	return err
}

// pathHistory has the objects that git lists under one path, newest first.
type pathHistory struct {
	path string
	ids  []string
	// newest is the size of the first, and total that of all.
	newest, total int64
}

// cachePlan is the part of a first push that goes through the cache.
type cachePlan struct {
	groups  [][]*pathHistory
	objects []cache.Object
}

// planCache divides what tips hold, and may be cached.
func (p *Push) planCache(leg *pushLeg, view *repo, sel selection) (plan cachePlan) {
	if p.link.Cache == nil || len(leg.report.commits) > 0 || leg.partial || len(sel.tips) == 0 {
		return plan
	}
	var ids, names []string
	for _, line := range view.lines(revRange(sel.tips, nil), "rev-list", "--objects", "--stdin") {
		if id, name, hasPath := strings.Cut(line, " "); hasPath { // a commit has none
			ids, names = append(ids, id), append(names, name)
		}
	}
	described := view.describeObjects(ids, "%(objecttype) %(objectsize)")
	if len(described) != len(ids) {
		return plan
	}
	byPath, barred := map[string]*pathHistory{}, set{}
	for i, name := range names {
		kind, digits, _ := strings.Cut(described[i], " ")
		size, _ := strconv.ParseInt(digits, 10, 64)
		if byPath[name] == nil {
			byPath[name] = &pathHistory{path: name, newest: size}
		}
		byPath[name].ids = append(byPath[name].ids, ids[i])
		byPath[name].total += size
		if kind == "blob" && !barred[name] && !p.link.mayCache(leg.inWorkspace(name)) {
			// The directory's trees hold the name, and the hash of the content.
			dir, _ := manifest.Split(name)
			barred[name], barred[dir] = true, true
		}
	}
	var paths []*pathHistory
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		if !barred[name] && byPath[name].total <= cache.MaxFile {
			paths = append(paths, byPath[name])
		}
	}
	// Git slows down with the number of packs, and starts to join them at 50.
	const most = 32
	plan.groups = cache.Split(paths, most, func(h *pathHistory) (string, int64) { return h.path, h.newest })
	for _, group := range plan.groups {
		plan.objects = append(plan.objects, view.cachedPack(group, len(sel.sent) > 1))
	}
	return plan
}

func (l *Link) mayCache(path string) bool {
	return !ignore.IsSecretName(path) && l.Selected(path) && (l.Secret == nil || !l.Secret(path))
}

func (r *repo) cachedPack(group []*pathHistory, hasHistory bool) cache.Object {
	const perObject = 256
	var ids []string
	var input strings.Builder
	limit := int64(perObject)
	for _, v := range group {
		ids = append(ids, v.ids...)
		input.WriteString(each("", v.ids, " "+v.path+"\n"))
		limit += v.total + v.total/4 + perObject*int64(len(v.ids))
	}
	slices.Sort(ids)
	raw, _ := hex.DecodeString(strings.Join(ids, "")) // git wrote them
	listing := manifest.Sum(raw)
	var options []string
	if !hasHistory {
		options = []string{"--window=0"}
	}
	return cache.Object{
		Name: listing.String() + ".pack", Listing: listing, Limit: limit,
		Write: func(ctx context.Context, w io.Writer) error { return r.pack(ctx, w, input.String(), options...) },
	}
}

// throughCache has the remote download what it can of a plan, and returns the ids that it got.
func (p *Push) throughCache(leg *pushLeg, plan cachePlan) (got []string) {
	// A head start uploads nothing until the remote is known to take packs.
	if late, ok := p.link.Channel.(*lateChannel); ok && len(plan.objects) > 0 {
		p.do(late.wait)
	}
	if len(plan.objects) == 0 || p.failed() {
		return nil
	}
	q := cachedPacks{creation: leg.creation, tickets: p.link.Cache.Offer(p.ctx, plan.objects)}
	if !slices.ContainsFunc(q.tickets, func(t cache.Ticket) bool { return t.URL != "" }) {
		return nil
	}
	outcomes := ask[downloads](leg.pair, verbDownload, &q)
	if p.failed() {
		return nil
	}
	p.link.Cache.Report(p.ctx, plan.objects, outcomes)
	for i, group := range plan.groups {
		if i >= len(outcomes) || outcomes[i] != cache.Fetched {
			continue
		}
		p.Cached = true
		for _, history := range group {
			got = append(got, history.ids...)
		}
	}
	return got
}

// packerOfRest returns the pack of what revisions select, less what the remote got.
func (r *repo) packerOfRest(revisions string, got []string) packer {
	there := setOf(got)
	rest := filter(r.lines(revisions, "rev-list", "--objects", "--stdin"), func(line string) bool {
		id, _, _ := strings.Cut(line, " ")
		return !there[id]
	})
	return func(ctx context.Context, w io.Writer) error { return r.pack(ctx, w, each("", rest, "\n")) }
}
