package gitsync

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sow/sow/internal/base/codec"
)

func (s server) inspect(ctx context.Context, q inspection) (a report, err error) {
	r, err := s.create(ctx, q.creation)
	if err != nil {
		return a, err
	}
	if q.origin != "" {
		_ = r.fetchPublic(ctx, q) // the host sees what is missing, and sends it
	}
	if a.commits, err = r.present(ctx, "commit", q.commits); err != nil {
		return a, err
	}
	if a.shallow, err = r.present(ctx, "commit", r.shallow()); err != nil {
		return a, err
	}
	if q.since != "" {
		changes, _ := r.staged(ctx, q.since) // the commit may be gone, or the index in conflict
		a.written = pathsOf("", filter(changes, func(ch change) bool { return ch.to.id != "" && !ch.ofSubmodule() }))
	}
	if a.branches, err = r.branches(ctx); err != nil || !q.dirty {
		return a, err
	}
	if a.checkedOut, err = r.checkedOut(ctx); err != nil {
		return a, err
	}
	if a.dirty, err = r.dirty(ctx); err != nil {
		return a, err
	}
	a.hidden, err = r.hiddenEdits(ctx)
	return a, err
}

func (r *repo) branches(ctx context.Context) ([]ref, error) {
	refs, err := r.refsUnder(ctx, headsPrefix)
	return filter(refs, func(b ref) bool { return validName(b.name) }), err
}

// fetchPublic fetches commits with nothing that could identify a user. It takes one whole pack, or nothing.
func (r *repo) fetchPublic(ctx context.Context, q inspection) error {
	anonymous := r.with("HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_COUNT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "NETRC="+os.DevNull, "GIT_ALLOW_PROTOCOL=https:http:git",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=60")
	anonymous.flags = []string{"-c", "credential.helper=", "-c", "http.extraHeader=", "-c", "protocol.version=2",
		"-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	if q.depth > 0 {
		args = append(args, "--depth="+strconv.Itoa(q.depth))
	}
	return anonymous.run(ctx, "", slices.Concat(args, []string{"--", q.origin}, q.commits)...)
}

// delivery answers only a rehearsal, so that the files can follow the packs without a round trip.
func (s server) delivery(ctx context.Context, body []byte) error {
	var q delivery
	if codec.Decode(body, &q) != nil {
		return errProtocol()
	}
	o, err := s.store(ctx, q)
	switch {
	case q.rehearse:
		return sendValue(s.ch, &o, err)
	case err != nil:
		return errRemote(err.Error())
	}
	return nil
}

func (s server) store(ctx context.Context, q delivery) (o outcome, err error) {
	var earlier []string
	r, err := s.create(ctx, q.creation)
	if err == nil && r.sha256() != q.sha256 {
		err = errors.New("the repository there does not name its objects by " + q.hash() + ", as this one does; move its .git away")
	}
	if err == nil {
		// The cuts go first, so that no commit is ever there without its parents or its cut.
		earlier = r.shallow()
		err = r.setShallow(distinct(append(q.shallow, earlier...)...))
	}
	for range q.packs {
		err = cmp.Or(err, receiveRun(s.ch, func(pack io.Reader) error {
			if err != nil {
				return err
			}
			return r.addPack(ctx, pack)
		}))
	}
	if err == nil && len(earlier) > 0 {
		err = r.dropHealedCuts(ctx)
	}
	if err == nil {
		err = r.run(ctx, "", "update-ref", incomingRef, q.tree)
	}
	if err == nil && q.rehearse {
		_, o, err = r.planMove(ctx, q.goal)
	}
	if err == nil && len(o.unsafe) > 0 {
		_, err = r.backUpIndex(ctx)
	}
	return o, err
}

// indexPack adds a pack to the objects, unless it is empty.
func (r *repo) indexPack(ctx context.Context, pack io.Reader, option string) error {
	const emptyCount = "\x00\x00\x00\x00"
	buffered := bufio.NewReader(pack)
	head, err := buffered.Peek(packHeaderSize)
	if err != nil || strings.HasSuffix(string(head), emptyCount) {
		return err
	}
	return r.stream(ctx, buffered, nil, "index-pack", "--stdin", option)
}

func (r *repo) setShallow(cuts []string) error {
	path := filepath.Join(r.CommonDir, "shallow")
	if len(cuts) == len(r.shallow()) {
		return nil
	}
	if len(cuts) == 0 {
		return os.Remove(path)
	}
	before := identity(path)
	draft, discard, err := scratch(r.CommonDir)
	if err != nil {
		return err
	}
	defer discard()
	if err := os.WriteFile(draft, []byte(each("", cuts, "\n")), 0o666); err != nil {
		return err
	}
	return publish(draft, path, func() bool { return identity(path) == before })
}

// dropHealedCuts joins the history again wherever a cut commit's parents have arrived.
func (r *repo) dropHealedCuts(ctx context.Context) error {
	cuts, err := r.present(ctx, "commit", r.shallow())
	if err != nil {
		return err
	}
	cat := r.catFile(ctx)
	defer cat.close()
	parents, all := map[string][]string{}, set{}
	err = cat.read(cuts, func(i int, _ int64, content io.Reader) error {
		commit, err := io.ReadAll(content)
		headers, _, _ := strings.Cut(string(commit), "\n\n")
		for line := range strings.SplitSeq(headers, "\n") {
			if parent, ok := strings.CutPrefix(line, "parent "); ok {
				parents[cuts[i]], all[parent] = append(parents[cuts[i]], parent), true
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	found, err := r.present(ctx, "commit", all.sorted())
	if err != nil {
		return err
	}
	arrived := setOf(found)
	return r.setShallow(filter(cuts, func(cut string) bool {
		return slices.ContainsFunc(parents[cut], func(parent string) bool { return !arrived[parent] })
	}))
}
