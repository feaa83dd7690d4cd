package gitsync

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// History says how much history the remote gets: a positive number of commits, or a constant below.
type History int64

// The settings of History that are not a number of commits.
const (
	HistoryDefault History = 0
	HistoryAll     History = -1
	HistoryNone    History = -2
)

// ParseHistory reads the value of --history. An empty one is the default.
func ParseHistory(text string) (History, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "":
		return HistoryDefault, nil
	case "all":
		return HistoryAll, nil
	case "none":
		return HistoryNone, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || n < 1 {
		return 0, fault.New(fault.Usage, "bad_history", quote.Name(text)+" is not an amount of history",
			"give --history a number of commits from 1 up, all, or none")
	}
	return History(n), nil
}

// Mode is what kind of repository a link's remote has.
type Mode uint8

// The modes of a link.
const (
	ModeUndecided Mode = iota // no push has found a repository, and git on both sides
	ModeFull                  // the local repository's commits
	ModeSnapshot              // one commit of its own; later ones come home as file edits
	ModeNone                  // none from sow
)

// Memory is what a link keeps about git. The zero Memory is that of a new link.
type Memory struct {
	// Branch is the link's branch. It is empty for a detached HEAD.
	Branch  string
	History History
	Mode    Mode

	// deepen asks the next push to send history that the remote may have been spared.
	deepen         bool
	repos          []*carried
	pushed, pulled mark
	// fetched digests the remote's refs as they were last brought home.
	fetched uint64
	// reviews holds the tips that Review gave to branches.
	reviews []ref

	// taken is about the remote's commits that last came into a local branch. See lastTaken.
	taken taken
	// given is the branch that the remote last got to rebase on.
	given position
	// previewed is the remote's HEAD that was last fetched only to be looked at.
	previewed string
	// merging means that a join has left a merge to the user.
	merging bool
}

// taken tells the remote's own commits from those that it was sent, in the workspace's own repository.
type taken struct {
	// head is the remote's commit, and sent the newest in its history that came from this side.
	head, sent string
	// from is the remote's branch, and into the local one.
	from, into string
}

func (t *taken) Code(c *codec.Codec) {
	codeOptional(c, &t.head, validID)
	codeOptional(c, &t.sent, validID)
	codeOptional(c, &t.from, validName)
	codeOptional(c, &t.into, validName)
}

// lastTaken describes the commit that the sides agreed on. If a push has moved that since, all of it was sent.
func (m *Memory) lastTaken() taken {
	agreed := ""
	if m.knows("") {
		agreed = m.of("").head
	}
	if agreed != "" && m.taken.head == agreed {
		return m.taken
	}
	return taken{head: agreed, sent: agreed, from: m.Branch, into: m.Branch}
}

// carried is what both sides of one repository have been known to hold.
type carried struct {
	path string
	// position is where the sides last stood together, and staged what they had staged there.
	position
	staged []change
	// received holds the objects among those that the remote staged, and not this side.
	received []string
	// sent is where a push that may not have finished was taking the remote.
	sent string
	// tips holds commits that have crossed, newest first.
	tips []string
	// earlier holds commits at which the sides stood together before, newest first.
	earlier []string
	// tags digests the tags that the remote was last given.
	tags uint64
}

// mark records two States between which one direction had nothing left to carry.
type mark struct{ sender, refs, heads uint64 }

func (m *mark) Code(c *codec.Codec) {
	codec.Uint(c, &m.sender)
	codec.Uint(c, &m.refs)
	codec.Uint(c, &m.heads)
}

// formatVersion 2 added what joins need to a Memory and to an Undo.
const formatVersion = 2

// codeVersion returns the version of the fields that follow.
func codeVersion(c *codec.Codec) int {
	version := formatVersion
	codec.Uint(c, &version)
	c.Require(version >= 1 && version <= formatVersion)
	return version
}

// Code implements codec.Value.
func (m *Memory) Code(c *codec.Codec) {
	version := codeVersion(c)
	codeOptional(c, &m.Branch, validName)
	c.Int((*int64)(&m.History))
	codec.Uint(c, &m.Mode)
	c.Require(m.History >= HistoryNone && m.Mode <= ModeNone)
	c.Bool(&m.deepen)
	codec.Slice(c, &m.repos, func(r **carried) {
		if c.Decoding() {
			*r = new(carried)
		}
		(*r).Code(c)
	})
	m.pushed.Code(c)
	m.pulled.Code(c)
	codec.Uint(c, &m.fetched)
	codec.Values(c, &m.reviews)
	if version >= 2 {
		m.taken.Code(c)
		m.given.Code(c)
		codeOptional(c, &m.previewed, validID)
		c.Bool(&m.merging)
		for _, r := range m.repos {
			codeIDs(c, &r.received)
		}
	}
}

func (r *carried) Code(c *codec.Codec) {
	codeOptional(c, &r.path, validPath)
	r.position.Code(c)
	codec.Values(c, &r.staged)
	codeOptional(c, &r.sent, validID)
	codeIDs(c, &r.tips)
	codeIDs(c, &r.earlier)
	codec.Uint(c, &r.tags)
}

// OwesHistory reports that the next push will send older commits.
func (m *Memory) OwesHistory() bool { return m.deepen }

// SetHistory changes the link's history setting. The next push acts on it.
func (m *Memory) SetHistory(h History) error {
	switch {
	case h == m.History:
		return nil
	case h == HistoryNone:
		m.Mode = ModeNone
	case m.Mode == ModeSnapshot:
		return fault.New(fault.Usage, "git_snapshot", "the remote already has a repository of its own, made from a snapshot",
			"seed a new target with that --history")
	case m.Mode == ModeNone:
		m.Mode = ModeUndecided
	}
	m.History, m.deepen, m.pushed = h, len(m.repos) > 0, mark{}
	return nil
}

// Rewound takes note that the remote was restored to an earlier state, so that
// what it lost is sent again, and what it no longer has staged is not read as unstaged.
func (m *Memory) Rewound() {
	m.pushed = mark{}
	for _, r := range m.repos {
		r.staged, r.tags = nil, 0
	}
}

func (m *Memory) knows(path string) bool {
	return slices.ContainsFunc(m.repos, func(r *carried) bool { return r.path == path })
}

// of returns the record of one repository, which it adds if there is none.
func (m *Memory) of(path string) *carried {
	if i := slices.IndexFunc(m.repos, func(r *carried) bool { return r.path == path }); i >= 0 {
		return m.repos[i]
	}
	m.repos = append(m.repos, &carried{path: path})
	return m.repos[len(m.repos)-1]
}

func (r *carried) crossed(tips ...string) { r.tips = newest(slices.Concat(tips, r.tips)) }

// newest bounds a list of commits. Forgetting one costs bytes or a question, and loses nothing.
func newest(commits []string) []string {
	const kept = 64
	all := distinct(commits...)
	return all[:min(len(all), kept)]
}

// met records that the receiver has reached g.
func (r *carried) met(g goal, o outcome) {
	r.earlier = newest(append([]string{r.head}, r.earlier...))
	r.position, r.staged, r.sent = g.to, g.sharedAfter(o), ""
}

// stays reports that the remote, at head, has made no commit of its own: it is where sow left it, or was
// restored to a commit that has been rewritten here since. base is the merge base of head and local.
func (r *carried) stays(head, local, base string) bool {
	return head == "" || head == r.head || head == r.sent || base != head && base != local && slices.Contains(r.earlier, head)
}

func (s State) sum() uint64 { return xxhash.Sum64(codec.Append(nil, codec.Func(s.codeSummed))) }

// refsSum digests the refs, without HEAD and the index.
func (s State) refsSum() uint64 {
	s.Repos = slices.Clone(s.Repos)
	for i, r := range s.Repos {
		s.Repos[i] = RepoState{Path: r.Path, Branches: r.Branches, Refs: r.Refs}
	}
	return s.sum()
}

// pushMark leaves out the local branches, of which only HEAD's is carried.
func (l *Link) pushMark() mark {
	local := l.Local
	local.Repos = slices.Clone(local.Repos)
	for i := range local.Repos {
		local.Repos[i].Branches = 0
	}
	return markOf(local, l.Remote)
}

func (l *Link) pullMark() mark { return markOf(l.Remote, l.Local) }

// markOf digests all of the sender's State, its refs alone, and where the receiver's HEADs are.
func markOf(sender, receiver State) mark {
	heads := xxhash.New()
	for _, r := range receiver.Repos {
		_, _ = heads.WriteString(r.Path + "\x00" + r.Branch + "\x00" + r.Head + "\x00")
	}
	return mark{sender.sum(), sender.refsSum(), heads.Sum64()}
}
