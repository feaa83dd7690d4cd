package gitsync

import (
	"cmp"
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

	// side names the side refs, once they have been asked for.
	side string
	// offline means that there is no remote, and that a push ends once the cache has its packs.
	offline bool
}

// Note is something that the user should be told.
type Note = link.Note

// Notes is a list of notes.
type Notes []Note

// Guidance tells the engine how git bears on the files of one push or pull.
type Guidance struct {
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
	replaceable, joined    storedFiles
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

func newGuidance() Guidance {
	return Guidance{leave: set{}, switched: set{}, dirty: set{}, replaceable: storedFiles{}, joined: storedFiles{}}
}

func (g *Guidance) note(code, message, next string) {
	g.Notes = append(g.Notes, Note{Code: code, Message: message, Next: next})
}

func (g *Guidance) pending(code, message, next string) {
	g.Notes = append(g.Notes, Note{Code: code, Message: message, Next: next, Pending: true})
}

// pair is one repository, on both sides.
type pair struct {
	*repo
	memory        *carried
	local, remote RepoState
}

func (l *Link) openPair(ctx context.Context, local RepoState) (pair, error) {
	r, err := openHostRepo(ctx, l.Root, local.Path)
	remote, _ := l.Remote.own(local.Path)
	return pair{r, l.Memory.of(local.Path), local, remote}, err
}

// where is added to a message about any repository but the workspace's own.
func where(path string) string {
	if path == "" {
		return ""
	}
	return " in submodule " + quote.Name(path)
}

// changedSince returns what has changed on the way to head from where the sides last stood together.
func (p pair) changedSince(ctx context.Context, head, fallback string) ([]change, error) {
	known, err := p.present(ctx, "commit", distinct(p.memory.head, fallback))
	if err != nil || len(known) == 0 {
		return nil, err
	}
	return p.diff(ctx, known[0], head)
}

// merged finds what became of the remote's commits, up to remote, once the user has merged
// them. It adds their files to committed: a remote file that is still one of those has nothing to add.
func (p pair) merged(ctx context.Context, g *Guidance, committed storedFiles, remoteDirty []string) error {
	changes, err := p.changedSince(ctx, p.remote.Head, "")
	prover, edited := p.prover(ctx), setOf(remoteDirty)
	committed.add(prover, p.local.Path, changes)
	g.Inherited = append(g.Inherited, pathsOf(p.local.Path, filter(changes, func(ch change) bool {
		return edited[ch.path] && storedFile{prover, ch.path, ch.to}.onDisk()
	}))...)
	return err
}

// parted returns the changes of one side, now at head, of histories that have diverged at base, or share nothing.
func (p pair) parted(ctx context.Context, head, base string) ([]change, error) {
	if base == "" && p.memory.head == "" {
		return p.diff(ctx, "", head)
	}
	return p.changedSince(ctx, head, base)
}

// addPaths adds the paths of changes to s.
func (p pair) addPaths(s set, changes []change) {
	for _, ch := range changes {
		s[under(p.local.Path, ch.path)] = true
	}
}

// guideSwitch tells the engine of a switch that meets to. dirty is what the receiver's `git status` names.
func (p pair) guideSwitch(ctx context.Context, g *Guidance, to goal, dirty []string) error {
	from, err := p.ifPresent(ctx, to.from.head)
	if err != nil {
		return err
	}
	tracked, trackedErr := p.diff(ctx, "", from)
	since, sinceErr := p.changedSince(ctx, from, "")
	switched, switchedErr := p.diff(ctx, from, to.to.head)
	g.Switching = true
	g.replaceable.add(p.prover(ctx), p.local.Path, slices.Concat(since, tracked))
	p.addPaths(g.switched, switched)
	for _, path := range dirty {
		g.dirty[under(p.local.Path, path)] = true
	}
	return cmp.Or(trackedErr, sinceErr, switchedErr)
}

// unapplied returns the files among changes that the engine did not bring in step.
func (p pair) unapplied(changes []change, applied func(string) bool) []string {
	return pathsOf("", filter(changes, func(ch change) bool { return !ch.ofSubmodule() && !applied(under(p.local.Path, ch.path)) }))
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

// remoteDirty returns the paths with uncommitted changes on the remote.
func (l *Link) remoteDirty(path string) ([]string, error) {
	var a report
	err := l.ask(header{verbInspect, path}, &inspection{dirty: true}, &a)
	return append(a.dirty, a.hidden...), err
}
