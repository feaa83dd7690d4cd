package gitsync

import (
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

func (r *repo) localRefs(branch string) (refs localRefs) {
	lines := r.lines("", "for-each-ref", "--format=%(refname) %(objectname) %(symref) %(upstream)", headsPrefix+branch, remotesPrefix)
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
	for _, line := range r.lines("", "for-each-ref", "--format=%(refname:lstrip=1) %(objectname) %(*objectname)", tagsPrefix) {
		if f := strings.Fields(line); validName(f[0]) {
			refs.tags = append(refs.tags, tag{ref{f[0], f[1]}, f[len(f)-1]})
		}
	}
	return refs
}

// tagsOnRemote returns the tags whose commits the remote has, or is being sent. r is cut as the remote is.
func (r *repo) tagsOnRemote(tags []tag, sent set, haves []string) []ref {
	const reach = 5000
	var there set
	if len(haves) > 0 && slices.ContainsFunc(tags, func(t tag) bool { return !sent[t.commit] }) {
		there = setOf(r.recentCommits(haves, reach))
	}
	var refs []ref
	for _, t := range tags {
		if sent[t.commit] || there[t.commit] {
			refs = append(refs, t.ref)
		}
	}
	return refs
}

func (r *repo) recentCommits(tips []string, limit int) []string {
	return r.lines(revRange(tips, nil), "rev-list", "--max-count="+strconv.Itoa(limit), "--stdin")
}

// digest stands for a ref in a message that is not to reveal it.
func (r ref) digest() uint64 { return xxhash.Sum64String(r.name + " " + r.id) }
