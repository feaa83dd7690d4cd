package hold

import (
	"path"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/sow/sow/internal/fs/ignore"
)

// heldNames lists, in lower case, the paths that are held at any depth. A
// final slash takes in everything below.
var heldNames = []struct{ reason, patterns string }{
	{reasonSettings, `sow.toml .sowignore`},
	{"a shell runs it on entering the directory", `
		.envrc .envrc.local .envrc.private .direnv/ .autoenv .autoenv.zsh .autoenv_leave.zsh .rvmrc
		mise.toml mise.*.toml .mise.toml .mise.*.toml .rtx.toml .mise/ mise/config.toml mise/config.*.toml mise/conf.d/
		.config/mise/ .config/mise.toml .config/mise.*.toml`},
	{reasonStartup, startupFiles + ` library/launchagents/`},
	{"a tool can run commands from it when it starts", `
		.gitconfig .config/git/ .hgrc .hg/hgrc .hg/hgrc-not-shared .sl/config .ssh/config .ssh/rc .ssh/authorized_keys
		.vimrc .emacs .emacs.d/ .config/nvim/ .tmux.conf .gdbinit .lldbinit .rprofile`},
	{reasonHook, `
		.githooks/ .git-hooks/ .husky/ .huskyrc .huskyrc.* husky.config.* .cargo-husky/ .vite-hooks/
		lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* .config/lefthook.* .config/lefthook-local.*
		.lefthook/ .lefthook-local/ .pre-commit-config.yaml .pre-commit-config.yml prek.toml hk.pkl .config/hk.pkl
		.overcommit.yml .lintstagedrc .lintstagedrc.* lint-staged.config.* .simple-git-hooks.*`},
	{"an editor can run commands from it", `
		.vscode/tasks.json .vscode/settings.json .vscode/launch.json .vscode/mcp.json *.code-workspace
		.devcontainer/ .devcontainer.json .idea/ .run/*.run.xml .zed/ .helix/ *.sublime-project
		.exrc .nvimrc .nvim.lua .lazy.lua .lvimrc .dir-locals.el .dir-locals-2.el`},
	{"a coding agent can run commands from it", `
		.mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks/
		.cursor/mcp.json .cursor/hooks.json .cursor/hooks/ .cursor/environment.json .cursor/cli.json
		.cursor/permissions.json .cursor/worktrees.json
		.codex/config.toml .codex/hooks.json .codex/hooks/ .codex/rules/
		.gemini/settings.json .gemini/hooks/ .qwen/settings.json .github/hooks/
		.windsurf/hooks.json .clinerules/hooks/ .roo/mcp.json .kilocode/mcp.json .kiro/hooks/ .kiro/settings/
		.amazonq/mcp.json .continue/mcpservers/ .factory/settings.json .factory/mcp.json .factory/hooks/
		opencode.json opencode.jsonc .opencode/plugin/ .opencode/plugins/ .opencode/tool/ .opencode/tools/
		.aider.conf.yml .crush.json crush.json`},
}

// sourceExtensions keep a pattern such as lefthook.* from catching source files and documents.
var sourceExtensions = map[string]bool{".go": true, ".md": true, ".rb": true, ".rs": true, ".py": true, ".nix": true}

const (
	reasonSettings = "it decides what sow sends"
	reasonStartup  = "a shell or a login runs it at its start"
	reasonHook     = "git can run it as a hook"
)

type pattern struct {
	parts  []string
	tree   bool
	reason string
}

type patternIndex struct {
	// byFirst holds the patterns whose first part has no star, and globs the others.
	byFirst map[string][]pattern
	globs   []pattern
	// literal holds the patterns with no star at all, as paths.
	literal []string
}

var patterns = sync.OnceValue(func() patternIndex {
	index := patternIndex{byFirst: map[string][]pattern{}}
	for _, group := range heldNames {
		for text := range strings.FieldsSeq(group.patterns) {
			text, tree := strings.CutSuffix(text, "/")
			p := pattern{parts: strings.Split(text, "/"), tree: tree, reason: group.reason}
			if first := p.parts[0]; strings.Contains(first, "*") {
				index.globs = append(index.globs, p)
			} else {
				index.byFirst[first] = append(index.byFirst[first], p)
			}
			if !strings.Contains(text, "*") {
				index.literal = append(index.literal, text)
			}
		}
	}
	return index
})

// standing is what a path means to the tools that read held paths.
type standing struct {
	// reason is set if the path is held.
	reason string
	// above is set if held paths are reached through this one, as through .vscode.
	above bool
}

func (s standing) matters() bool { return s.reason != "" || s.above }

// byName judges a folded path by heldNames.
func byName(folded string) standing {
	var s standing
	index := patterns()
	for parts := strings.Split(folded, "/"); len(parts) > 0; parts = parts[1:] {
		for _, candidates := range [...][]pattern{index.byFirst[parts[0]], index.globs} {
			for _, p := range candidates {
				switch {
				case !p.agrees(parts):
				case len(parts) < len(p.parts):
					s.above = true
				case len(parts) == len(p.parts) || p.tree:
					return standing{reason: p.reason}
				}
			}
		}
	}
	return s
}

// agrees compares as many parts as both have.
func (p pattern) agrees(parts []string) bool {
	for i := range min(len(parts), len(p.parts)) {
		if !matchPart(p.parts[i], parts[i]) {
			return false
		}
	}
	return true
}

// matchPart takes a pattern with at most one star.
func matchPart(pattern, name string) bool {
	prefix, suffix, star := strings.Cut(pattern, "*")
	if !star {
		return name == pattern
	}
	rest, ok := strings.CutPrefix(name, prefix)
	return ok && strings.HasSuffix(rest, suffix) && !sourceExtensions[path.Ext(name)]
}

// Fold gives one spelling to all the paths that some disk takes for the same.
func Fold(p string) string {
	if strings.ContainsFunc(p, func(r rune) bool { return r >= utf8.RuneSelf }) {
		p = norm.NFD.String(cases.Fold().String(strings.Map(func(r rune) rune {
			if ignore.Invisible(r) {
				return -1
			}
			return unicode.ToUpper(r)
		}, p)))
	}
	if p = strings.ToLower(p); !strings.ContainsAny(p, ": ") && !strings.Contains(p, "./") && !strings.HasSuffix(p, ".") {
		return p
	}
	parts := strings.Split(p, "/")
	for i, part := range parts {
		// NTFS and exFAT drop final dots and spaces; a colon starts a stream's name.
		name, _, _ := strings.Cut(part, ":")
		if name = strings.TrimRight(name, ". "); name != "" {
			parts[i] = name
		}
	}
	return strings.Join(parts, "/")
}
