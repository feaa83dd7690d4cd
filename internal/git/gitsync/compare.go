package gitsync

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"

	"github.com/sow/sow/internal/git/join"
)

// Purpose is what a [Comparison] is for.
type Purpose uint8

// The purposes.
const (
	// ToLook measures the remote's work from what it was sent, wherever the local HEAD has gone. It sets no ref.
	ToLook Purpose = iota
	// ToRehearse is for a join that will not be made. It sets no ref.
	ToRehearse
	// ToJoin is for a join. The remote's branches go to the side refs.
	ToJoin
)

// Comparison sets the remote's commits against the local ones.
type Comparison struct {
	// Shared has the changes from the commit that the baseline describes to the one that
	// the remote's work starts from, as after a rebase on the local branch. They are no work of the remote's.
	Shared []Committed
	// Amended means that the remote dropped commits that it was sent, and stayed on its branch.
	// Shared then takes their changes back, but what the remote still has of them it has from here.
	Amended bool
	Notes   Notes

	link *Link
	legs []*joinLeg
}

// joinLeg is one repository whose commits are compared, and perhaps joined.
type joinLeg struct {
	pair
	theirs  position
	history join.History
	// sent is the newest commit from this side that the remote's work may build on, and start the one that it does.
	sent, start string

	method join.Method
	// changes go from the local HEAD to the joined tree, and conflicts has the index entries of each unmerged path.
	changes   []change
	conflicts []stage
	// unfinished means that git would stop for the user.
	unfinished bool
	// unstaged are the staged changes that the join takes out of the index.
	unstaged []change
	// labels replace the ids that git wrote into conflict markers.
	labels []string
	step   undoStep
}

// Compare fetches the remote's commits, and finds where its work starts. For a link that carries only files, it is empty.
func (l *Link) Compare(ctx context.Context, purpose Purpose) (*Comparison, error) {
	c := &Comparison{link: l}
	if !l.SharesHistory() {
		return c, nil
	}
	for _, local := range l.Local.Repos {
		if _, ok := l.Remote.own(local.Path); !ok || local.Path != "" && !l.Memory.knows(local.Path) {
			continue
		}
		pair, err := l.openPair(ctx, local)
		if err != nil {
			return nil, err
		}
		leg := &joinLeg{pair: pair}
		if leg.theirs, err = c.fetch(ctx, pair, purpose); err != nil {
			return nil, err
		}
		if err := c.study(ctx, leg, purpose); err != nil {
			return nil, err
		}
		c.legs = append(c.legs, leg)
	}
	if purpose == ToJoin {
		l.Memory.fetched = l.Remote.refsSum()
	}
	return c, nil
}

func (c *Comparison) fetch(ctx context.Context, p pair, purpose Purpose) (position, error) {
	if purpose != ToJoin {
		return c.link.preview(ctx, p)
	}
	f, err := c.link.fetch(ctx, p, order{})
	c.Notes = append(c.Notes, c.link.arrivals(p.local.Path, f)...)
	return f.position, err
}

// ancestry answers questions about history, and keeps the first failure.
type ancestry struct {
	ctx  context.Context
	repo *repo
	err  error
}

func (a *ancestry) contains(tip, commit string) bool {
	holds, err := a.repo.contains(a.ctx, tip, commit)
	a.err = cmp.Or(a.err, err)
	return holds
}

// base returns the newest commit that tip shares with any of others, or "".
func (a *ancestry) base(tip string, others ...string) string {
	if others = distinct(others...); len(others) < 2 || tip == "" {
		base, err := a.repo.mergeBase(a.ctx, tip, cmp.Or(others...))
		a.err = cmp.Or(a.err, err)
		return base
	}
	base, err := a.repo.text(a.ctx, "", slices.Concat([]string{"merge-base", tip}, others)...)
	if !exitedWith(err, 1) {
		a.err = cmp.Or(a.err, err)
	}
	return base
}

func (a *ancestry) diff(from, to string) []change {
	changes, err := a.repo.diff(a.ctx, from, to)
	a.err = cmp.Or(a.err, err)
	return changes
}

func exitedWith(err error, code int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == code
}

// study fills in how one repository's histories stand.
func (c *Comparison) study(ctx context.Context, leg *joinLeg, purpose Purpose) error {
	ours, theirs, agreed := leg.local.Head, leg.theirs.head, leg.memory.head
	a := &ancestry{ctx: ctx, repo: leg.repo}
	taken, given := c.link.lastCrossed(leg.pair)
	if known, err := leg.present(ctx, "commit", distinct(agreed, taken.sent)); err != nil {
		return err
	} else if len(known) < len(distinct(agreed, taken.sent)) {
		// Git has pruned them, so they are in no history here.
		agreed, taken.sent = "", ""
	}
	sent := position{leg.memory.branch, taken.sent}
	if built := a.base(theirs, given.head); built != taken.sent && built != "" && a.contains(built, taken.sent) {
		sent = position{given.branch, built}
	}
	h := join.History{
		Local: join.Side{
			SameBranch: leg.local.Branch == sent.branch || purpose == ToLook, AtAgreed: ours == agreed,
			HasAgreed: a.contains(ours, agreed), HasSent: a.contains(ours, sent.head), HasOther: a.contains(ours, theirs),
		},
		Remote: join.Side{
			SameBranch: leg.theirs.branch == taken.from, AtAgreed: theirs == agreed,
			HasAgreed: a.contains(theirs, agreed), HasSent: a.contains(theirs, sent.head), HasOther: a.contains(theirs, ours),
		},
		Apart:    c.link.Apart() != nil,
		OnlySent: a.contains(sent.head, theirs),
	}
	leg.sent, leg.start = sent.head, a.base(theirs, ours)
	if h.LocalRewrote() {
		leg.start = a.base(theirs, ours, sent.head)
	}
	described := agreed
	if !h.Remote.HasAgreed {
		kept := a.base(theirs, agreed)
		dropped := byPath(a.diff(kept, agreed))
		h.Redone = slices.ContainsFunc(a.diff(leg.start, theirs), func(ch change) bool { return dropped[ch.path].path != "" })
		h.Published = leg.published(a, agreed)
		if h.RemoteRewrote() {
			described = kept
		} else {
			c.Amended = c.Amended || h.Remote.SameBranch && leg.start == kept
		}
	}
	if h.Remote.AtAgreed && !h.Apart {
		leg.start = agreed
	}
	if described != "" && leg.start != "" {
		c.Shared = append(c.Shared, leg.committed(filter(a.diff(described, leg.start), isFile))...)
	}
	leg.history = h
	return a.err
}

func isFile(ch change) bool { return !ch.ofSubmodule() }

// published reports whether a remote-tracking ref, other than sow's, holds a commit up to tip that the remote lacks.
func (leg *joinLeg) published(a *ancestry, tip string) bool {
	count := func(more ...string) string {
		text, err := leg.text(a.ctx, "", slices.Concat([]string{"rev-list", "--count", tip, "--not"}, distinct(leg.theirs.head), more, []string{"--"})...)
		a.err = cmp.Or(a.err, err)
		return text
	}
	return count() != count("--exclude=sow/*", "--remotes")
}

// lastCrossed returns what was last taken from a repository, and given to it. Of a submodule, sow knows only where the sides agreed.
func (l *Link) lastCrossed(p pair) (taken, position) {
	if p.local.Path != "" {
		return taken{head: p.memory.head, sent: p.memory.head, from: p.memory.branch}, position{}
	}
	return l.Memory.lastTaken(), l.Memory.given
}
