// Package install finds sow's agent on the host, and writes the shell scripts
// that look for it on a remote and put it there. How the scripts and the
// agent's bytes travel is up to the caller.
package install

import (
	"context"
	"crypto/rand"
	_ "embed" // for the scripts
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/base/quote"
	s3cache "github.com/sow/sow/internal/copy/cache"
)

var (
	//go:embed locate.sh
	locateSource string
	//go:embed unpack.sh
	unpackSource string
)

// Installer supplies the agent to one remote.
type Installer struct {
	Finder Finder
	// RemoteState is the remote's state directory: absolute, or relative to its
	// home, with or without ~/. Empty lets the remote choose.
	RemoteState string
	// Platform is the remote's, if it is known. A wrong one costs only time.
	Platform string
	// Patience is how long the remote may be silent. 0 means a minute.
	Patience time.Duration
	// Cache, if set, is where the remote may download the agent.
	Cache s3cache.Supplier

	uploaded atomic.Int64
}

type contextKey struct{}

// With returns a context in which a transport that needs the agent for itself
// uses i, however that transport is wrapped.
func With(ctx context.Context, i *Installer) context.Context {
	return context.WithValue(ctx, contextKey{}, i)
}

// From returns the Installer that With put in ctx, or one with the defaults.
func From(ctx context.Context) *Installer {
	if i, ok := ctx.Value(contextKey{}).(*Installer); ok {
		return i
	}
	return &Installer{Finder: DefaultFinder()}
}

// DefaultFinder is for callers that have no state directory. It uses the user's cache.
func DefaultFinder() Finder {
	dir, err := os.UserCacheDir()
	if err != nil {
		return NewFinder("")
	}
	return NewFinder(filepath.Join(dir, "sow"))
}

// NewToken returns a word that marks a script's lines among whatever else the remote prints.
func NewToken() string { return rand.Text() }

// Locate returns the start of a script. See locate.sh for what it defines.
func (i *Installer) Locate(token string) string {
	state := i.RemoteState
	if state == "~" {
		state = "."
	} else if rest, ok := strings.CutPrefix(state, "~/"); ok {
		state = "./" + rest
	}
	return fmt.Sprintf("k=%s o=%s ns='%s'\n%s\n",
		token, quote.Shell(state), strings.Join(i.hashes(), " "), Compact(locateSource, "\n"))
}

// hashes names the agents that the remote may run without being sent one.
func (i *Installer) hashes() []string {
	platforms := slices.Sorted(maps.Keys(machineOf))
	if slices.Contains(platforms, i.Platform) {
		platforms = []string{i.Platform}
	}
	var hashes []string
	for _, platform := range platforms {
		if p := i.Finder.ready(platform); p != nil {
			hashes = append(hashes, p.hash)
		}
	}
	return hashes
}

// Prepare compresses the agent that a new remote most likely needs.
func (i *Installer) Prepare() {
	if p := i.Finder.ready("linux/" + runtime.GOARCH); p != nil {
		_, _ = p.gzipped() // An error recurs if that agent is needed.
	}
}

// Upload is an agent on its way to a remote.
type Upload struct {
	// Data is the compressed agent.
	Data     []byte
	unpacker string
	program  *program
}

// Upload returns the agent for the remote that made report r, and builds it if it must.
func (i *Installer) Upload(ctx context.Context, r Report) (*Upload, error) {
	p, err := i.Finder.find(ctx, r.Platform)
	if err != nil {
		return nil, err
	}
	u := &Upload{Data: p.xz, unpacker: "xz", program: p}
	if !r.HasXZ || p.xz == nil {
		u.unpacker = "gzip"
		if u.Data, err = p.gzipped(); err != nil {
			return nil, err
		}
	}
	i.uploaded.Add(int64(len(u.Data)))
	return u, nil
}

// Uploaded returns how many bytes of agent Upload has handed out.
func (i *Installer) Uploaded() int64 { return i.uploaded.Load() }

// Unpack returns one line of shell, to follow Locate, that installs the agent
// or fails. The command source must print Data, with the help of the named tools.
func (u *Upload) Unpack(source string, tools ...string) string {
	return fmt.Sprintf("n=%s s=%d u=%s ts='%s'; packed() { %s; }; %s",
		u.program.hash, u.program.size, u.unpacker, strings.Join(tools, " "), source, Compact(unpackSource, " "))
}

// Rejected drops the cached Data, which may be why the remote failed with CodeUpload.
func (u *Upload) Rejected() { u.program.forget() }

// Orders returns the input that makes the shell function obey run line.
func Orders(token, line string) []byte { return fmt.Appendf(nil, "\n%s:%s\n", token, line) }

// Compact drops a script's comments and indentation, and joins the remaining lines.
func Compact(source, separator string) string {
	var lines []string
	for line := range strings.Lines(source) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, separator)
}
