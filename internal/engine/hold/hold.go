// Package hold decides which incoming changes wait for the user's word: those
// that would make a tool on the host run something, or make sow send more.
package hold

import (
	"context"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sow/sow/internal/fs/ignore"
)

// Kind is what stands at a path.
type Kind uint8

// The kinds.
const (
	Absent Kind = iota
	File
	Dir
	Symlink
)

// Incoming is one change from the remote. Kind Absent is a deletion.
type Incoming struct {
	// Path is clean, slash-separated and relative to the root.
	Path string
	Kind Kind
	// Target is a symlink's text.
	Target string
}

// View tells what stands at a path in the workspace, without following a link there.
type View func(path string) (kind Kind, target string)

// Policy judges the changes of one pull. It reads the local disk as it needs
// to and remembers what it saw, so check every change before applying any. It
// is safe for concurrent use.
type Policy struct {
	// Known, if set, spares reading a directory whose names it is sure of. It may leave out those of regular files.
	Known func(dir string) (names []string, ok bool)

	ctx  context.Context
	root string

	mu sync.Mutex
	// blind is why git's settings are unknown, which holds everything.
	blind            error
	surveyed, listed map[string]bool
	// patterns are the caller's own, or nil.
	patterns *ignore.Patterns
	// encrypting holds the tops of the repositories whose settings have an encrypting filter.
	encrypting map[string]bool
	// spellings holds the incoming paths that fold to each part of a bare repository.
	spellings map[string][]string

	// These are keyed by folded absolute paths.
	guarded   map[string]string   // why this path and those below it are held
	aliases   map[string][]string // the local links at held paths that lead here
	waypoints map[string]bool     // on the way to one of those two
}

// New returns the policy for the workspace at root. It runs no git.
func New(ctx context.Context, root string) *Policy {
	if abs, err := filepath.Abs(root); err == nil {
		root = abs
	}
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	return &Policy{
		ctx: ctx, root: root,
		surveyed: map[string]bool{}, listed: map[string]bool{}, encrypting: map[string]bool{}, spellings: map[string][]string{},
		guarded: map[string]string{}, aliases: map[string][]string{}, waypoints: map[string]bool{},
	}
}

// AddLinks names local symlinks, relative to the root. By itself, Check finds
// the links at held paths only in the directories above the path it is given.
func (p *Policy) AddLinks(paths ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, rel := range paths {
		p.survey(p.root)
		p.learnLink(p.abs(rel))
	}
}

// Survey reads ahead what checks of the given paths will need.
func (p *Policy) Survey(paths []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, rel := range paths {
		p.survey(path.Dir(p.abs(rel)))
	}
}

// AddConfig holds the file at an absolute path as it holds sow.toml.
func (p *Policy) AddConfig(file string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.guard(file, reasonSettings)
}

// Check reports whether in is held, and why, in words that are safe for a
// terminal. after shows the workspace as the whole pull would leave it. The
// content of a .gitignore, and its deletion, are for GitIgnoreWidens to judge.
func (p *Policy) Check(in Incoming, after View) (reason string, held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.survey(path.Dir(p.abs(in.Path)))
	reason = p.checkPlace(in)
	if reason == "" && in.Kind == Symlink {
		reason = p.checkTarget(in, after)
	}
	if reason == "" && in.Kind != Absent && p.inBareRepository(in.Path, after) {
		reason = "it is part of a bare git repository, whose settings git would obey"
	}
	if reason == "" && p.blind != nil {
		reason = "git's settings cannot be read, so it may be a hook; see what `git config --list` says"
	}
	return reason, reason != ""
}

// checkPlace judges a change by where it is.
func (p *Policy) checkPlace(in Incoming) string {
	abs := p.abs(in.Path)
	if p.steersEncryption(abs) {
		return "it decides which files git encrypts, and so which sow withholds"
	}
	if strings.Contains(Fold(path.Dir("/"+in.Path)), "/.sow-tmp-") {
		return "sow would take it for a file that it has staged" // only a commit can bring one
	}
	s, isGitIgnore := p.judge(abs), IsGitIgnore(in.Path)
	if !s.matters() && !isGitIgnore {
		return ""
	}
	local, _ := onDisk(abs)
	switch {
	case in.Kind == Dir && (local == Absent || local == Dir):
		return "" // what arrives in it is judged on its own
	case s.reason != "":
		return s.reason
	case isGitIgnore && (in.Kind == Symlink || in.Kind == Dir):
		return "it takes the place of a .gitignore"
	case s.above && (in.Kind == Symlink || local == Symlink):
		return "held paths are reached through it"
	}
	return ""
}

// judge gives the standing of an absolute path.
func (p *Policy) judge(abs string) standing {
	folded := Fold(abs)
	s := p.named(folded, 0)
	s.above = s.above || p.waypoints[folded]
	return s
}

// named judges a folded path by its own name and by those that local links give it.
func (p *Policy) named(folded string, hops int) standing {
	// Links to directories above themselves give a path endless names.
	const maxAliasHops = 3
	s := byName(folded)
	if s.reason == "" {
		own := p.byPatterns(folded)
		s = standing{reason: own.reason, above: s.above || own.above}
	}
	for dir := folded; s.reason == "" && dir != "/"; dir = path.Dir(dir) {
		s.reason = p.guarded[dir]
		for _, link := range p.aliases[dir] {
			if s.reason == "" && hops < maxAliasHops {
				other := p.named(link+folded[len(dir):], hops+1)
				s = standing{reason: other.reason, above: s.above || other.above}
			}
		}
	}
	return s
}

func (p *Policy) abs(rel string) string { return path.Join(p.root, rel) }
