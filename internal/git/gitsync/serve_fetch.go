package gitsync

import (
	"context"
	"io"
	"slices"
	"strings"
)

func (s server) fetch(q order) error {
	r := s.open()
	a := r.offer(q)
	if err := sendValue(s.ch, &a, s.Err()); err != nil || s.failed() {
		return err
	}
	return sendRun(s.ch, func(w io.Writer) error {
		defer handOver(r.Repo) // the index has been written as objects
		wants := append(a.commits(), targets(a.tags)...)
		if a.tree != "" && a.tree != a.head {
			// As a commit, the index leaves out the objects that it shares with its parent.
			wants = append(wants, r.asSow().commit(a.tree, "index\n", a.head))
		}
		view, done := r.cutAt(q.cuts)
		defer done()
		return view.pack(s.ctx, w, revRange(wants, r.present("", q.haves)), "--revs")
	})
}

// pack writes the objects that input lists, or with --revs selects.
func (r *repo) pack(ctx context.Context, w io.Writer, input string, options ...string) error {
	return r.stream(ctx, strings.NewReader(input), w, slices.Concat(packObjects, options, []string{"--stdout"})...)
}

var packObjects = []string{"pack-objects", "--quiet", "--delta-base-offset", "--no-use-bitmap-index"}

func (r *repo) offer(q order) offer {
	a := offer{position: r.head(), branches: r.branches(), cuts: r.shallow(), lfs: exists(r.lfsObjects())}
	if q.commit {
		a.work = r.commitWork(a.head, q.paths)
		return a
	}
	if a.head != "" {
		slices.Sort(q.tags)
		a.tags = filter(r.refsUnder(tagsPrefix, "--merged="+a.head), func(t ref) bool {
			_, known := slices.BinarySearch(q.tags, t.digest())
			return !known && validName(t.name)
		})
	}
	if staged, unmerged := r.compareIndex(a.head); unmerged == "" {
		a.intents, a.tree = intents(staged), r.treeWith(a.head, staged)
	}
	return a
}

// commitWork returns a commit on top of head with the uncommitted work, or head if there is none.
func (r *repo) commitWork(head string, paths []string) string {
	tree := r.indexTree(paths)
	if len(r.diff(head, tree)) == 0 {
		return head
	}
	return r.asSow().commit(tree, "Uncommitted work\n", head)
}
