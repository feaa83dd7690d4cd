package link

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sow/sow/internal/codec"
	"github.com/sow/sow/internal/config"
	"github.com/sow/sow/internal/durable"
	"github.com/sow/sow/internal/fault"
	"github.com/sow/sow/internal/gitsync"
	"github.com/sow/sow/internal/quote"
	"github.com/sow/sow/manifest"
)

const linkFile = "link"

var linkFormat = durable.Format{Name: "link", Version: 1}

// The values of [Settings.Access].
const (
	ReadWrite = "rw"
	ReadOnly  = "ro"
	NoAccess  = "none"
)

// Secret is a file that is sent on request, and never pulled.
type Secret struct {
	// Local is absolute, or relative to the workspace.
	Local string `json:"local"`
	// Remote is relative to the remote workspace, or absolute, or starts with ~/.
	Remote string `json:"remote"`
}

// Code implements codec.Value.
func (s *Secret) Code(c *codec.Codec) {
	c.String(&s.Local)
	c.String(&s.Remote)
}

// Settings are what a link remembers of its flags. Where they are silent, sow.toml speaks.
type Settings struct {
	// All turns off ignore files and the secret filter.
	All bool `json:"all"`
	// Exclude, Include and PullInclude are in gitignore syntax, and follow those of sow.toml.
	Exclude     []string `json:"exclude,omitempty"`
	Include     []string `json:"include,omitempty"`
	PullInclude []string `json:"pull_include,omitempty"`
	Secrets     []Secret `json:"secrets,omitempty"`
	// Config is a file to read in place of the workspace's sow.toml.
	Config string `json:"config,omitempty"`
	// RSH replaces ssh, and RemoteState the remote's state directory.
	RSH         string `json:"rsh,omitempty"`
	RemoteState string `json:"remote_state,omitempty"`
	// History is a number of commits, "all" or "none".
	History string `json:"history,omitempty"`
	// Access is "rw", "ro" (a read-only copy that is never pulled) or "none" (an empty workspace).
	Access string `json:"access,omitempty"`
	// Setup is a shell command that a seed runs once in the remote workspace.
	Setup string `json:"setup,omitempty"`
	// SetupEnv holds NAME=VALUE, or NAME for a variable of this process, whose value is never stored.
	SetupEnv []string `json:"setup_env,omitempty"`
	// ProviderCLI is the absolute path of the sprite program, for use with no token.
	ProviderCLI string        `json:"provider_cli,omitempty"`
	Sprite      config.Sprite `json:"sprite,omitzero"`
}

// Code implements codec.Value.
func (s *Settings) Code(c *codec.Codec) {
	c.Bool(&s.All)
	for _, list := range []*[]string{&s.Exclude, &s.Include, &s.PullInclude, &s.SetupEnv} {
		c.Strings(list)
	}
	codec.Values(c, &s.Secrets)
	for _, text := range []*string{&s.Config, &s.RSH, &s.RemoteState, &s.History, &s.Access, &s.Setup, &s.ProviderCLI} {
		c.String(text)
	}
	s.Sprite.Code(c)
}

// Add takes on what is set in more. Lists grow, and other values are replaced.
func (s *Settings) Add(more Settings) {
	s.All = s.All || more.All
	s.Exclude, s.Include, s.PullInclude = union(s.Exclude, more.Exclude), union(s.Include, more.Include), union(s.PullInclude, more.PullInclude)
	s.SetupEnv, s.Sprite = union(s.SetupEnv, more.SetupEnv), more.Sprite.Over(s.Sprite)
	for _, secret := range more.Secrets {
		s.Secrets = append(slices.DeleteFunc(s.Secrets, func(old Secret) bool { return old.Remote == secret.Remote }), secret)
	}
	for to, value := range map[*string]string{
		&s.Config: more.Config, &s.RSH: more.RSH, &s.RemoteState: more.RemoteState, &s.History: more.History,
		&s.Access: more.Access, &s.Setup: more.Setup, &s.ProviderCLI: more.ProviderCLI,
	} {
		if value != "" {
			*to = value
		}
	}
}

// union appends more, moving to the end what was there already, since the last pattern wins.
func union(list, more []string) []string {
	return append(slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(more, item) }), more...)
}

// SentSecret is the version of a secret that the remote was last given.
type SentSecret struct {
	Remote string
	Hash   manifest.Hash
}

// Code implements codec.Value.
func (s *SentSecret) Code(c *codec.Codec) {
	c.String(&s.Remote)
	c.Hash(&s.Hash)
}

// Link joins one workspace to one target.
type Link struct {
	// ID is random, and names the link on the remote.
	ID           string
	Name         string
	Root, Target string
	Settings     Settings
	// Platform is the remote's, as last seen.
	Platform string
	Git      gitsync.Memory
	Sent     []SentSecret
	// SetupNonce is part of the remote's record that setup has run. Clearing it voids that record.
	SetupNonce string
	// Retired is the Unix time, in nanoseconds, at which sow discarded the remote, or 0. The link stays for its undo data.
	Retired int64

	// Dir holds the link's state.
	Dir string
	// stored is the encoding that is on disk, or nil if the link is not.
	stored []byte
}

// Code implements codec.Value.
func (l *Link) Code(c *codec.Codec) {
	for _, text := range []*string{&l.ID, &l.Root, &l.Target, &l.Platform, &l.SetupNonce} {
		c.String(text)
	}
	c.Int(&l.Retired)
	l.Settings.Code(c)
	l.Git.Code(c)
	codec.Values(c, &l.Sent)
}

// A name must also do as a directory's, and as part of a git ref's.
const validName = `^[A-Za-z0-9]([A-Za-z0-9_-]|\.[A-Za-z0-9_-]){0,62}$`

// New returns a link that is not stored yet. Without a name, it derives one from
// hint that neither a stored link has, nor one of siblings.
func (w Workspace) New(name, hint, target string, siblings []*Link) (*Link, error) {
	names := w.Names()
	for _, sibling := range siblings {
		names = append(names, sibling.Name)
	}
	taken := func(name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	switch {
	case name == "":
		stem := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(hint, "-"), "-_")
		if stem = stem[:min(len(stem), 40)]; stem == "" {
			stem = "remote"
		}
		name = stem
		for n := 2; taken(name); n++ {
			name = fmt.Sprintf("%s-%d", stem, n)
		}
	case !regexp.MustCompile(validName).MatchString(name) || strings.HasSuffix(name, ".lock"):
		return nil, fault.New(fault.Usage, "bad_name", quote.Name(name)+" cannot name a link", "use up to 63 letters, digits, dots, dashes and underscores")
	case taken(name):
		return nil, fault.New(fault.Usage, "name_taken", "the link "+name+" has another target", "choose another --name, or run `sow link forget "+name+"`")
	}
	var id [8]byte
	_, _ = rand.Read(id[:])
	return &Link{ID: hex.EncodeToString(id[:]), Name: name, Root: w.Root, Target: target, Dir: w.LinkDir(name)}, nil
}

// Load reads a link.
func (w Workspace) Load(name string) (*Link, error) {
	l := &Link{Name: name, Dir: w.LinkDir(name)}
	var err error
	if l.stored, err = linkFormat.Read(filepath.Join(l.Dir, linkFile)); err == nil {
		err = codec.Decode(l.stored, l)
	}
	if errors.Is(err, durable.ErrDamaged) || errors.Is(err, codec.ErrMalformed) {
		return nil, fault.New(fault.Failed, "state_damaged", "the settings of the link "+name+" are damaged; no file was changed",
			"run `sow link forget "+name+" --yes`, then `sow seed . TARGET --adopt`, which deletes nothing")
	}
	return l, err
}

// Stored reports whether the link is on disk.
func (l *Link) Stored() bool { return l.stored != nil }

// Save durably stores the link, if it has changed.
func (l *Link) Save() error {
	data := codec.Append(nil, l)
	if bytes.Equal(data, l.stored) {
		return nil
	}
	if err := linkFormat.Write(filepath.Join(l.Dir, linkFile), data); err != nil {
		return err
	}
	l.stored = data
	return nil
}

// Forget removes a link and all its state. The files on both sides stay.
func (w Workspace) Forget(name string) error {
	// Renaming first keeps a kill from leaving half a link for the next one of that name.
	gone := filepath.Join(w.Dir, "forgotten")
	if err := os.RemoveAll(gone); err != nil {
		return err
	}
	if err := os.Rename(w.LinkDir(name), gone); err != nil {
		return err
	}
	return os.RemoveAll(gone)
}
