package gitsync

import "github.com/sow/sow/internal/base/codec"

// An exchange starts with a header and a request, and ends with at most one reply, unless it is said otherwise here.
type verb uint8

const (
	verbInspect   verb = iota // inspection; the reply is a report
	verbStore                 // delivery, then its packs; only a rehearsal has a reply, its outcome
	verbFinish                // finishRequest; the reply is a receipt
	verbSnapshot              // snapshot; the reply is a State
	verbFetch                 // order; the reply is an offer, then a pack
	verbInventory             // census; the reply is its holdings
	verbLFS                   // pointers; the reply is each one's object, or a failure
	verbDownload              // cachedPacks; the reply is its downloads
	verbRewind                // rewind; the reply is a rewound
	verbUnmark                // marks; the reply is a State
	verbGiveLFS               // pointers; the reply is those that the remote lacks, and after their objects, an empty one
)

type header struct {
	verb verb
	// path is the repository's, as in RepoState.
	path string
}

func (h *header) Code(c *codec.Codec) {
	codec.Uint(c, &h.verb)
	codeOptional(c, &h.path, validPath)
}

// creation says how to make the repository if there is none.
type creation struct {
	sha256 bool
	branch string
}

func (cr *creation) Code(c *codec.Codec) {
	c.Bool(&cr.sha256)
	codeOptional(c, &cr.branch, validName)
}

func (cr creation) hash() string {
	if cr.sha256 {
		return "sha256"
	}
	return "sha1"
}

type inspection struct {
	creation
	// commits are those that the remote may have. It first tries to fetch them from origin, if that is set.
	commits []string
	origin  string
	depth   int
	dirty   bool
}

func (i *inspection) Code(c *codec.Codec) {
	i.creation.Code(c)
	codeIDs(c, &i.commits)
	c.String(&i.origin)
	codec.Uint(c, &i.depth)
	c.Bool(&i.dirty)
}

type report struct {
	commits, shallow []string
	branches         []ref
	// The rest is filled in if the inspection asks for dirty. hidden holds the edits that `git status` does not name.
	dirty, hidden, checkedOut []string
}

func (r *report) Code(c *codec.Codec) {
	codeIDs(c, &r.commits)
	codeIDs(c, &r.shallow)
	codePaths(c, &r.dirty)
	codePaths(c, &r.hidden)
	codec.Values(c, &r.branches)
	codec.Slice(c, &r.checkedOut, required(c, validName))
}

type delivery struct {
	creation
	packs   int
	shallow []string
	// tree is the host's index.
	tree string
	// rehearse asks for the outcome that goal would have.
	rehearse bool
	goal     goal
}

func (d *delivery) Code(c *codec.Codec) {
	d.creation.Code(c)
	codec.Uint(c, &d.packs)
	codeIDs(c, &d.shallow)
	required(c, validID)(&d.tree)
	c.Bool(&d.rehearse)
	d.goal.Code(c)
}

type setting struct{ key, value string }

func (s *setting) Code(c *codec.Codec) {
	c.String(&s.key)
	c.String(&s.value)
}

// finishRequest ends a push in one repository, once its files have arrived.
type finishRequest struct {
	// refs are tags and remote-tracking refs, named without "refs/".
	refs       []ref
	originHead string
	settings   []setting
	lfs        bool
	// move asks for goal to be met. unwatched then holds the tracked paths
	// that have no file on the remote, or whose edits git overlooks here.
	move      bool
	goal      goal
	unwatched []string
}

func (s *finishRequest) Code(c *codec.Codec) {
	codec.Values(c, &s.refs)
	codeOptional(c, &s.originHead, validName)
	codec.Values(c, &s.settings)
	c.Bool(&s.lfs)
	c.Bool(&s.move)
	s.goal.Code(c)
	codePaths(c, &s.unwatched)
}

type receipt struct {
	outcome
	lacksLFS bool
	// before is the repository as the request found it, and raced means that others changed a ref from then until state was read.
	before RepoState
	raced  bool
	// index is the sum of the index as the move left it.
	index uint64
	state State
	// marked holds the paths that sow has marked skip-worktree, and that have a file.
	marked marks
}

func (r *receipt) Code(c *codec.Codec) {
	r.outcome.Code(c)
	c.Bool(&r.lacksLFS)
	r.before.Code(c)
	c.Bool(&r.raced)
	codec.Uint(c, &r.index)
	r.state.Code(c)
	r.marked.Code(c)
}

type snapshot struct {
	creation
	settings []setting
	paths    []string
	parent   string
}

func (s *snapshot) Code(c *codec.Codec) {
	s.creation.Code(c)
	codec.Values(c, &s.settings)
	codePaths(c, &s.paths)
	codeOptional(c, &s.parent, validID)
}

type order struct {
	// haves are commits of the host, with their history down to cuts.
	haves, cuts []string
	// tags digests the tags that the host has.
	tags []uint64
	// commit asks for a commit of the index and of the working files at paths.
	commit bool
	paths  []string
}

func (o *order) Code(c *codec.Codec) {
	codeIDs(c, &o.haves)
	codeIDs(c, &o.cuts)
	codec.Slice(c, &o.tags, func(digest *uint64) { codec.Uint(c, digest) })
	c.Bool(&o.commit)
	codePaths(c, &o.paths)
}

type offer struct {
	position
	// tags are those in the history of head that the host lacks.
	branches, tags []ref
	// tree is the index: head if nothing is staged, and empty if it has conflicts. intents are its paths without content.
	tree    string
	intents []string
	// work is the commit that was ordered.
	work string
	// cuts are the commits at which the remote's history ends. lfs reports that it has LFS objects.
	cuts []string
	lfs  bool
}

func (o *offer) Code(c *codec.Codec) {
	o.position.Code(c)
	codec.Values(c, &o.branches)
	codec.Values(c, &o.tags)
	codeOptional(c, &o.tree, validID)
	codePaths(c, &o.intents)
	codeOptional(c, &o.work, validID)
	codeIDs(c, &o.cuts)
	c.Bool(&o.lfs)
}

func (o *offer) commits() []string { return distinct(append(targets(o.branches), o.head, o.work)...) }
