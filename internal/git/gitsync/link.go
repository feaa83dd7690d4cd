package gitsync

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Link is the host's view of one link, for one operation.
type Link struct {
	// Root is the local workspace.
	Root string
	// Name is the link's. Its side refs are refs/remotes/sow/<Name>/*.
	Name string
	// ScratchDir is where a first pack is made, with its index. It may be "".
	ScratchDir string
	// SameMachine means that the remote is a directory here, and so never distant, however slowly it first answers.
	SameMachine bool
	// Fork means that the sides are always apart, once the first push has finished.
	Fork bool
	// DefersHistory lets a first push of all history send only the default part, and leave the rest to the next.
	DefersHistory bool
	// Memory is updated in place.
	Memory *Memory
	// Local and Remote are the States read at the start. Steps that move a side update its State.
	Local, Remote State
	// Channel reaches Serve. The methods that talk use it for one exchange at a time.
	Channel Channel
	// Selected reports whether the selection includes a file. It is also asked
	// about paths that exist only in history, and must be false for secrets that git does not track.
	Selected func(path string) bool
	// Secret reports a file of which only committed versions may travel. It may be nil.
	Secret func(path string) bool
	// Cache, if set, carries most of what goes to a repository that has no commits yet.
	Cache cache.Supplier
	// Overlaid reports a committed file whose place on the remote a secret takes, which git there must overlook. It may be nil.
	Overlaid func(path string) bool
	// InUse reports a local database that a program has open. It may be nil.
	InUse func(path string) bool
	// LocalAbsences and RemoteAbsences are the frozen paths that git has not checked out on either side.
	LocalAbsences, RemoteAbsences Absences

	// side names the side refs, once they have been asked for.
	side string
	// holdings is the remote's answer to the last census.
	holdings holdings
	// offline means that there is no remote, and that a push ends once the cache has its packs.
	offline bool
}

// Note is something that the user should be told.
type Note = link.Note

// Notes is a list of notes.
type Notes []Note

// Guidance tells the engine how git bears on the files of one push or pull.
type Guidance struct {
	*task
	// Notes grows with each step. Report it after the last.
	Notes Notes
	// Diverged reports that both sides have commits that the other lacks. A pending note says how to join them.
	Diverged bool
	// Switching reports that HEAD is to leave its line of history. The engine
	// must first refuse, changing nothing, if the receiver has a file that
	// differs from the baseline and is not Replaceable. It then makes the
	// receiver's selected files equal the sender's, with no merging.
	Switching bool
	// Inherited holds the local files that a merge brought from the remote's commits, and that
	// the remote has edited since. The engine takes them into the baseline, as what those edits began from.
	Inherited []string

	leave, switched, dirty set
	replaceable, joined    versionsByPath
}

// Leave reports that the engine must not write or delete path, nor advance its baseline: commits bring that change.
func (g *Guidance) Leave(path string) bool { return g.leave[path] }

// Joined reports that the sender's file at path, or its absence, is that of commits which were
// merged here. It has nothing to add, and the engine treats it as [Guidance.Leave] says.
func (g *Guidance) Joined(path string, sent manifest.Entry) bool { return g.joined[path].is(sent) }

// Replaceable reports that the receiver's file at path, or its absence, is
// committed and safe. The sender's version may replace it without a conflict,
// although it differs from the baseline.
func (g *Guidance) Replaceable(path string, have manifest.Entry) bool {
	return g.replaceable[path].is(have)
}

// Replaces reports whether Switching holds or any path may be Replaceable.
func (g *Guidance) Replaces() bool { return g.Switching || len(g.replaceable) > 0 }

// Switched reports that the commits at the two ends of a switch differ at path.
func (g *Guidance) Switched(path string) bool { return g.switched[path] }

// Uncommitted reports, for a switch, that the receiver's `git status` names path.
func (g *Guidance) Uncommitted(path string) bool { return g.dirty[path] }

func newGuidance(ctx context.Context) Guidance {
	return Guidance{
		task: newTask(ctx), leave: set{}, switched: set{}, dirty: set{},
		replaceable: versionsByPath{}, joined: versionsByPath{},
	}
}

func (g *Guidance) note(code, message, next string) {
	g.add(Note{Code: code, Message: message, Next: next})
}

func (g *Guidance) pending(code, message, next string) {
	g.add(Note{Code: code, Message: message, Next: next, Pending: true})
}

// add passes over notes that follow a failure, which may tell of what was never done.
func (g *Guidance) add(notes ...Note) {
	if !g.failed() {
		g.Notes = append(g.Notes, notes...)
	}
}

// pair is one repository, on both sides.
type pair struct {
	*repo
	link          *Link
	memory        *carried
	local, remote RepoState
}

func (l *Link) openPair(t *task, local RepoState) pair {
	remote, _ := l.Remote.own(local.Path)
	return pair{t.openHostRepo(l.Root, local.Path), l, l.Memory.of(local.Path), local, remote}
}

// openTop opens the workspace's own repository, for a new task.
func (l *Link) openTop(ctx context.Context) pair { return l.openPair(newTask(ctx), l.Local.Repos[0]) }

// sharedPairs opens the workspace's repository, and the submodules that the link has carried and both sides still have.
func (l *Link) sharedPairs(t *task) []pair {
	var pairs []pair
	for _, local := range l.Local.Repos {
		if _, there := l.Remote.own(local.Path); there && l.SharesHistory() && (local.Path == "" || l.Memory.knows(local.Path)) {
			pairs = append(pairs, l.openPair(t, local))
		}
	}
	return pairs
}

// inWorkspace returns the place in the workspace of a path in the repository.
func (p pair) inWorkspace(path string) string { return under(p.local.Path, path) }

// git starts a command for the user to run in the local repository.
func (p pair) git() string { return gitIn(p.link.Root, p.local.Path) }

// where is added to a message about any repository but the workspace's own.
func where(path string) string {
	if path == "" {
		return ""
	}
	return " in submodule " + quote.Name(path)
}

// changedSince returns what has changed on the way to head from where the sides last stood together.
func (p pair) changedSince(head, fallback string) []change {
	if from := p.firstPresent(p.memory.head, fallback); from != "" {
		return p.diff(from, head)
	}
	return nil
}

// merged finds what became of the remote's commits, up to remote, once the user has merged
// them. It adds their files to committed: a remote file that is still one of those has nothing to add.
func (p pair) merged(g *Guidance, committed versionsByPath, remoteDirty []string) {
	edited := setOf(remoteDirty)
	for _, ch := range p.changedSince(p.remote.Head, "") {
		version := p.version(ch.path, ch.to)
		committed[p.inWorkspace(ch.path)] = version
		if edited[ch.path] && version.onDisk() {
			g.Inherited = append(g.Inherited, p.inWorkspace(ch.path))
		}
	}
}

// parted returns the changes of one side, now at head, of histories that have diverged at base, or share nothing.
func (p pair) parted(head, base string) []change {
	if base == "" && p.memory.head == "" {
		return p.diff("", head)
	}
	return p.changedSince(head, base)
}

// addPaths adds paths of the repository to s, by their places in the workspace.
func (p pair) addPaths(s set, paths []string) {
	for _, path := range paths {
		s[p.inWorkspace(path)] = true
	}
}

// guideSwitch tells the engine of a switch that meets to. dirty is what the receiver's `git status` names, and lacked its absences.
func (p pair) guideSwitch(g *Guidance, to goal, dirty []string, lacked Absences) {
	from := p.firstPresent(to.from.head)
	switched := p.diff(from, to.to.head)
	p.needCheckedOut(switched, lacked)
	g.Switching = true
	p.addVersions(g.replaceable, slices.Concat(p.changedSince(from, ""), p.diff("", from)))
	p.addPaths(g.switched, pathsOf("", switched))
	p.addPaths(g.dirty, dirty)
}

// unapplied returns the paths among changes that are frozen, or whose files the engine did not bring in step.
func (p pair) unapplied(changes []change, applied func(string) bool) []string {
	return pathsOf("", filter(changes, func(ch change) bool {
		_, frozen := p.absenceOf(ch)
		return frozen || ch.isFile() && !applied(p.inWorkspace(ch.path))
	}))
}

func (l *Link) request(h header, request codec.Value) error {
	return sendValue(l.Channel, h.with(request), nil)
}

func (h header) with(request codec.Value) codec.Value {
	return codec.Func(func(c *codec.Codec) {
		h.Code(c)
		request.Code(c)
	})
}

func (l *Link) ask(h header, request, reply codec.Value) error {
	if err := l.request(h, request); err != nil {
		return err
	}
	return receiveValue(l.Channel, reply)
}

// ask has one exchange with the remote about a pair's repository. A failure gives the zero reply, never part of one.
func ask[A any, PA valuePointer[A]](p pair, v verb, request codec.Value) A {
	var reply, none A
	p.do(func() error { return p.link.ask(header{v, p.local.Path}, request, PA(&reply)) })
	if p.failed() {
		return none
	}
	return reply
}

// remoteDirty returns the paths with uncommitted changes on the remote.
func (p pair) remoteDirty() []string {
	a := ask[report](p, verbInspect, &inspection{dirty: true})
	return append(a.dirty, a.hidden...)
}
