package gitsync

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

const (
	tagsPrefix    = "refs/tags/"
	remotesPrefix = "refs/remotes/"
	sidePrefix    = "refs/remotes/sow/"
	originHeadRef = "refs/remotes/origin/HEAD"
)

// localRefs holds the refs that may go with a branch, named without "refs/".
type localRefs struct {
	// tracking holds its upstream and the origin's default branch, whose full name is originHead.
	tracking   []ref
	originHead string
	tags       []tag
}

type tag struct {
	ref
	commit string
}

func (r *repo) localRefs(ctx context.Context, branch string) (refs localRefs, err error) {
	lines, err := r.lines(ctx, "", "for-each-ref", "--format=%(refname) %(objectname) %(symref) %(upstream)", headsPrefix+branch, remotesPrefix)
	if err != nil {
		return refs, err
	}
	var upstream string
	ids := map[string]string{}
	for _, line := range lines {
		f := strings.Split(line, " ")
		switch ids[f[0]] = f[1]; f[0] {
		case headsPrefix + branch:
			upstream = f[3]
		case originHeadRef:
			refs.originHead = f[2]
		}
	}
	for _, name := range distinct(upstream, refs.originHead) {
		if ids[name] != "" && validName(name) && strings.HasPrefix(name, remotesPrefix) && !strings.HasPrefix(name, sidePrefix) {
			refs.tracking = append(refs.tracking, ref{strings.TrimPrefix(name, "refs/"), ids[name]})
		}
	}
	lines, err = r.lines(ctx, "", "for-each-ref", "--format=%(refname:lstrip=1) %(objectname) %(*objectname)", tagsPrefix)
	for _, line := range lines {
		if f := strings.Fields(line); validName(f[0]) {
			refs.tags = append(refs.tags, tag{ref{f[0], f[1]}, f[len(f)-1]})
		}
	}
	return refs, err
}

// tagsOnRemote returns the tags whose commits the remote has, or is being sent. r is cut as the remote is.
func (r *repo) tagsOnRemote(ctx context.Context, tags []tag, sent set, haves []string) ([]ref, error) {
	const reach = 5000
	var had []string
	if len(haves) > 0 && slices.ContainsFunc(tags, func(t tag) bool { return !sent[t.commit] }) {
		var err error
		if had, err = r.lines(ctx, each("", haves, "\n"), "rev-list", "--max-count="+strconv.Itoa(reach), "--stdin"); err != nil {
			return nil, err
		}
	}
	there := setOf(had)
	var refs []ref
	for _, t := range tags {
		if sent[t.commit] || there[t.commit] {
			refs = append(refs, t.ref)
		}
	}
	return refs, nil
}

// digest stands for a ref in a message that is not to reveal it.
func (r ref) digest() uint64 { return xxhash.Sum64String(r.name + " " + r.id) }
