package gitsync

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func (s server) inspect(q inspection) report {
	r := s.create(q.creation)
	if q.origin != "" {
		r.attempt().fetchPublic(q) // the host sees what is missing, and sends it
	}
	a := report{commits: r.presentCommits(q.commits...), shallow: r.presentCommits(r.shallow()...), branches: r.branches()}
	if q.dirty {
		a.checkedOut, a.dirty, a.hidden = r.checkedOut(), r.dirty(), r.hiddenEdits()
	}
	return a
}

func (r *repo) branches() []ref {
	return filter(r.refsUnder(headsPrefix), func(b ref) bool { return validName(b.name) })
}

// fetchPublic fetches commits with nothing that could identify a user. It takes one whole pack, or nothing.
func (r *repo) fetchPublic(q inspection) {
	anonymous := r.with("HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_COUNT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "NETRC="+os.DevNull, "GIT_ALLOW_PROTOCOL=https:http:git",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=60")
	anonymous.flags = []string{"-c", "credential.helper=", "-c", "http.extraHeader=", "-c", "protocol.version=2",
		"-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	if q.depth > 0 {
		args = append(args, "--depth="+strconv.Itoa(q.depth))
	}
	anonymous.run("", slices.Concat(args, []string{"--", q.origin}, q.commits)...)
}

// delivery answers only a rehearsal, so that the files can follow the packs without a round trip.
func (s server) delivery(q delivery) error {
	o := s.store(q)
	switch {
	case q.rehearse:
		return sendValue(s.ch, &o, s.Err())
	case s.failed():
		return errRemote(s.Err().Error())
	}
	return nil
}

func (s server) store(q delivery) (o outcome) {
	r := s.create(q.creation)
	if r.sha256() != q.sha256 {
		s.fail(errors.New("the repository there does not name its objects by " + q.hash() + ", as this one does; move its .git away"))
	}
	// The cuts go first, so that no commit is ever there without its parents or its cut.
	earlier := r.shallow()
	r.setShallow(distinct(append(q.shallow, earlier...)...))
	for range q.packs {
		// Each run is read, even after a failure.
		s.fail(receiveRun(s.ch, func(pack io.Reader) error {
			if s.failed() {
				return nil
			}
			return r.addPack(pack)
		}))
	}
	if len(earlier) > 0 {
		r.dropHealedCuts()
	}
	r.run("", "update-ref", incomingRef, q.tree)
	if q.rehearse {
		_, o = r.planArrival(q.goal)
	}
	return o
}

// indexPack adds a pack to the objects, unless it is empty.
func (r *repo) indexPack(pack io.Reader, option string) error {
	const emptyCount = "\x00\x00\x00\x00"
	buffered := bufio.NewReader(pack)
	head, err := buffered.Peek(packHeaderSize)
	if err != nil || strings.HasSuffix(string(head), emptyCount) {
		return err
	}
	return r.stream(r.ctx, buffered, nil, "index-pack", "--stdin", option)
}

func (r *repo) setShallow(cuts []string) {
	path := filepath.Join(r.CommonDir, "shallow")
	if len(cuts) == len(r.shallow()) {
		return
	}
	if len(cuts) == 0 {
		r.do(func() error { return os.Remove(path) })
		return
	}
	before := identity(path)
	draft, discard := r.scratch(r.CommonDir)
	defer discard()
	r.do(func() error { return os.WriteFile(draft, []byte(each("", cuts, "\n")), 0o666) })
	r.do(func() error { return publish(draft, path, func() bool { return identity(path) == before }) })
}

// dropHealedCuts joins the history again wherever a cut commit's parents have arrived.
func (r *repo) dropHealedCuts() {
	cuts := r.presentCommits(r.shallow()...)
	parents, all := map[string][]string{}, []string{}
	for i, commit := range r.readObjects(cuts, math.MaxInt64) {
		headers, _, _ := strings.Cut(commit, "\n\n")
		parents[cuts[i]] = cutPrefixes(split(headers, '\n'), "parent ")
		all = append(all, parents[cuts[i]]...)
	}
	lacking := setOf(without(all, r.presentCommits(all...)))
	r.setShallow(filter(cuts, func(cut string) bool { return slices.ContainsFunc(parents[cut], lacking.has) }))
}
