// Package settings checks what a link is told, and works out what is in force: its own settings, and sow.toml where they are silent.
package settings

import (
	"cmp"
	"slices"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
)

// Effective is a link's settings, joined with its workspace's sow.toml.
type Effective struct {
	Own  link.Settings
	File config.Config
	// Root is the workspace, and StateDir sow's own directory, which may lie in it.
	Root, StateDir string
}

// Load reads sow.toml for a link with the given settings.
func Load(root, stateDir string, own link.Settings) (Effective, error) {
	file, err := config.Load(root, own.Config)
	return Effective{Own: own, File: file, Root: root, StateDir: stateDir}, err
}

// FileName returns the path of sow.toml, which is absolute or relative to the root.
func (e Effective) FileName() string { return cmp.Or(e.Own.Config, config.FileName) }

// FilePatterns returns the patterns by which sow.toml keeps files at home.
func (e Effective) FilePatterns() []string {
	patterns := slices.Concat(e.File.Exclude, e.File.PullInclude)
	if e.File.Access == link.NoAccess {
		patterns = append(patterns, "*")
	}
	return patterns
}

// History returns how many commits are carried. A copy that is never pulled gets none.
func (e Effective) History() (gitsync.History, error) {
	if e.Access() != link.ReadWrite {
		return gitsync.ParseHistory("none")
	}
	return gitsync.ParseHistory(cmp.Or(e.Own.History, e.File.History))
}

// Access returns the link's kind of access.
func (e Effective) Access() string {
	return cmp.Or(e.Own.Access, e.File.Access, link.ReadWrite)
}

// Sprite returns the settings of the link's Sprite.
func (e Effective) Sprite() link.SpriteSettings { return e.Own.Sprite.Over(e.File.Sprite) }

// PullInclude returns the patterns of paths that are fetched although ignored, and never pushed.
func (e Effective) PullInclude() []string {
	return slices.Concat(e.File.PullInclude, e.Own.PullInclude)
}

// Private returns the patterns of paths that no sync may touch: secrets, and sow's own state.
func (e Effective) Private() []string {
	return slices.Concat(ignore.Inside(e.Root, e.StateDir), e.secrets())
}

// secrets returns the patterns of the link's secrets, where they lie in either workspace.
func (e Effective) secrets() (patterns []string) {
	for _, secret := range e.Own.Secrets {
		patterns = append(patterns, ignore.Inside(e.Root, secret.Local)...)
		if InWorkspace(secret.Remote) {
			patterns = append(patterns, ignore.Literal(secret.Remote))
		}
	}
	return patterns
}

// Rules returns the link's selection: what is pushed.
func (e Effective) Rules() ignore.Options {
	rules := ignore.Options{
		All:     e.Own.All,
		Exclude: slices.Concat(e.File.Exclude, e.Own.Exclude, e.PullInclude(), e.Private()),
		Include: slices.Concat(e.File.Include, e.Own.Include),
		Secrets: e.secrets(),
	}
	if e.Access() == link.NoAccess {
		rules.Exclude = append(rules.Exclude, "*")
	}
	return rules
}
