package gitsync

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/codec"
)

func (s server) fetch(ctx context.Context, body []byte) error {
	var q order
	if codec.Decode(body, &q) != nil {
		return errProtocol()
	}
	var a offer
	r, failure := openRepo(ctx, s.root, s.path)
	if failure == nil {
		a, failure = r.offer(ctx, q)
	}
	if err := sendValue(s.ch, &a, failure); err != nil || failure != nil {
		return err
	}
	return sendRun(s.ch, func(w io.Writer) error {
		defer handOver(r.Repo) // the index has been written as objects
		haves, err := r.present(ctx, "", q.haves)
		if err != nil {
			return err
		}
		wants := append(a.commits(), targets(a.tags)...)
		if a.tree != "" && a.tree != a.head {
			// As a commit, the index leaves out the objects that it shares with its parent.
			index, err := r.commit(ctx, a.tree, a.head, "index")
			if err != nil {
				return err
			}
			wants = append(wants, index)
		}
		view, done, err := r.cutAt(q.cuts)
		if err != nil {
			return err
		}
		defer done()
		return view.pack(ctx, w, each("", wants, "\n")+each("^", haves, "\n"), "--revs")
	})
}

// pack writes the objects that input lists, or with --revs selects.
func (r *repo) pack(ctx context.Context, w io.Writer, input string, options ...string) error {
	return r.stream(ctx, strings.NewReader(input), w, slices.Concat(packObjects, options, []string{"--stdout"})...)
}

var packObjects = []string{"pack-objects", "--quiet", "--delta-base-offset", "--no-use-bitmap-index"}

func (r *repo) offer(ctx context.Context, q order) (a offer, err error) {
	a.position = readHead(ctx, r.Repo)
	a.cuts, a.lfs = r.shallow(), exists(r.lfsObjects())
	if a.branches, err = r.branches(ctx); err != nil {
		return a, err
	}
	if q.commit {
		a.work, err = r.commitWork(ctx, a.head, q.paths)
		return a, err
	}
	if a.head != "" {
		if a.tags, err = r.refsUnder(ctx, tagsPrefix, "--merged="+a.head); err != nil {
			return a, err
		}
		slices.Sort(q.tags)
		a.tags = filter(a.tags, func(t ref) bool {
			_, known := slices.BinarySearch(q.tags, t.digest())
			return !known && validName(t.name)
		})
	}
	staged, err := r.staged(ctx, a.head)
	if isBusy(err) {
		return a, nil
	}
	if err != nil {
		return a, err
	}
	a.intents = pathsOf("", filter(staged, func(ch change) bool { return ch.to.mode == modeIntent }))
	a.tree, err = r.treeWith(ctx, a.head, staged)
	return a, err
}

// commitWork returns a commit on top of head with the uncommitted work, or head if there is none.
func (r *repo) commitWork(ctx context.Context, head string, paths []string) (string, error) {
	tree, err := r.indexTree(ctx, paths)
	if err != nil {
		return "", err
	}
	if changes, err := r.diff(ctx, head, tree); err != nil || len(changes) == 0 {
		return head, err
	}
	return r.commit(ctx, tree, head, "Uncommitted work")
}
