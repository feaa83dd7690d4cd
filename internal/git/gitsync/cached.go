package gitsync

import (
	"context"
	"encoding/hex"
	"io"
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

// versions are the objects that git lists under one path, newest first.
type versions struct {
	path string
	ids  []string
	// newest is the size of the first, and total that of all.
	newest, total int64
}

// cachePlan is the part of a first push that goes through the cache.
type cachePlan struct {
	groups  [][]*versions
	objects []cache.Object
}

// planCache divides what tips hold, and may be cached.
func (p *Push) planCache(ctx context.Context, leg *pushLeg, view *repo, sel selection) (plan cachePlan, err error) {
	if p.link.Cache == nil || len(leg.report.commits) > 0 || leg.partial || len(sel.tips) == 0 {
		return plan, nil
	}
	lines, err := view.lines(ctx, each("", sel.tips, "\n"), "rev-list", "--objects", "--stdin")
	if err != nil {
		return plan, err
	}
	lines = filter(lines, func(line string) bool { return strings.Contains(line, " ") }) // a commit has no path
	ids, names := make([]string, len(lines)), make([]string, len(lines))
	for i, line := range lines {
		ids[i], names[i], _ = strings.Cut(line, " ")
	}
	described, err := view.lines(ctx, each("", ids, "\n"), "cat-file", "--buffer", "--batch-check=%(objecttype) %(objectsize)")
	if err != nil || len(described) != len(lines) {
		return plan, err
	}
	byPath, barred := map[string]*versions{}, set{}
	for i, name := range names {
		kind, digits, _ := strings.Cut(described[i], " ")
		size, _ := strconv.ParseInt(digits, 10, 64)
		if byPath[name] == nil {
			byPath[name] = &versions{path: name, newest: size}
		}
		byPath[name].ids = append(byPath[name].ids, ids[i])
		byPath[name].total += size
		if kind == "blob" && !barred[name] && !p.link.mayCache(under(leg.local.Path, name)) {
			// The directory's trees hold the name, and the hash of the content.
			dir, _ := manifest.Split(name)
			barred[name], barred[dir] = true, true
		}
	}
	var paths []*versions
	for name, v := range byPath {
		if !barred[name] && v.total <= cache.MaxFile {
			paths = append(paths, v)
		}
	}
	slices.SortFunc(paths, func(a, b *versions) int { return strings.Compare(a.path, b.path) })
	// Git slows down with the number of packs, and starts to join them at 50.
	const most = 32
	plan.groups = cache.Split(paths, most, func(v *versions) (string, int64) { return v.path, v.newest })
	for _, group := range plan.groups {
		plan.objects = append(plan.objects, view.cachedPack(group, len(sel.sent) > 1))
	}
	return plan, nil
}

func (l *Link) mayCache(path string) bool {
	return !ignore.IsSecretName(path) && l.Selected(path) && (l.Secret == nil || !l.Secret(path))
}

func (r *repo) cachedPack(group []*versions, hasHistory bool) cache.Object {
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
func (p *Push) throughCache(ctx context.Context, leg *pushLeg, plan cachePlan) (set, error) {
	if len(plan.objects) == 0 {
		return nil, nil
	}
	// A head start uploads nothing until the remote is known to take packs.
	if late, ok := p.link.Channel.(*lateChannel); ok {
		if err := late.wait(); err != nil {
			return nil, err
		}
	}
	q := cachedPacks{creation: leg.creation, tickets: p.link.Cache.Offer(ctx, plan.objects)}
	if !slices.ContainsFunc(q.tickets, func(t cache.Ticket) bool { return t.URL != "" }) {
		return nil, nil
	}
	var outcomes downloads
	if err := p.link.ask(header{verbDownload, leg.local.Path}, &q, &outcomes); err != nil {
		return nil, err
	}
	p.link.Cache.Report(ctx, plan.objects, outcomes)
	got := set{}
	for i, group := range plan.groups {
		if i >= len(outcomes) || outcomes[i] != cache.Fetched {
			continue
		}
		p.Cached = true
		for _, v := range group {
			for _, id := range v.ids {
				got[id] = true
			}
		}
	}
	return got, nil
}

// packerOfRest returns the pack of what revisions select, less what the remote got.
func (r *repo) packerOfRest(revisions string, got set) packer {
	return func(ctx context.Context, w io.Writer) error {
		lines, err := r.lines(ctx, revisions, "rev-list", "--objects", "--stdin")
		if err != nil {
			return err
		}
		rest := filter(lines, func(line string) bool {
			id, _, _ := strings.Cut(line, " ")
			return !got[id]
		})
		return r.pack(ctx, w, each("", rest, "\n"))
	}
}
