package hold

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/git/gitcmd"
)

// maxListing bounds the entries read from one directory, so that a check does
// not slow down with its size. In a larger one, held names are looked up.
const maxListing = 4096

// hookNames are held where the hook directory is the project itself.
var hookNames = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit
	prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update
	proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite
	sendemail-validate fsmonitor-watchman post-index-change`)

// survey learns, once, what the local directory dir and those above it add to
// the held names: a repository's settings, and links at held paths.
func (p *Policy) survey(dir string) {
	if _, inside := below(p.root, dir); !inside || p.surveyed[dir] {
		return
	}
	p.surveyed[dir] = true
	if dir == p.root {
		repo, ok := gitcmd.Find(dir)
		if !ok {
			repo = gitcmd.Repo{Top: dir}
		}
		p.learnRepository(repo)
		p.learnHome()
		for above := path.Dir(dir); above != "/"; above = path.Dir(above) {
			p.learnMercurial(above)
		}
	} else {
		p.survey(path.Dir(dir))
		if repo, ok := gitcmd.At(dir); ok {
			p.learnRepository(repo)
		}
	}
	p.learnMercurial(dir)
	p.learnEntries(dir)
}

func (p *Policy) learnRepository(repo gitcmd.Repo) {
	config, err := repo.Config(p.ctx)
	if err != nil {
		p.blind = err
	}
	p.learnCommands(repo, config)
	filters, err := ignore.EncryptingFilters(p.ctx, repo, config)
	if err != nil {
		p.blind = err
	}
	p.encrypting[repo.Top] = repo.GitDir != "" && len(filters) > 0
	const reasonConfig = "git reads its settings from it"
	hookDirs := config.Paths("core.hookspath")
	if repo.GitDir != "" {
		hookDirs = append(hookDirs, repo.CommonDir+"/hooks")
		p.guard(repo.GitDir, reasonConfig)
		p.guard(repo.CommonDir, reasonConfig)
		p.guard(repo.CommonDir+"/info/exclude", reasonSettings)
	}
	for _, dir := range hookDirs {
		if _, holdsProject := below(dir, repo.Top); !holdsProject && dir != p.root {
			p.learnEntries(p.guard(dir, reasonHook))
			continue
		}
		for _, name := range hookNames {
			p.guard(path.Join(dir, name), reasonHook)
		}
	}
	for _, file := range config.Paths("core.fsmonitor") {
		p.guard(file, reasonHook)
	}
	for _, dir := range config.Paths("init.templatedir") {
		p.guard(dir, "git copies it into each new repository, as hooks or settings")
	}
	for _, file := range append(config.Files(), config.Paths("core.attributesfile")...) {
		p.guard(file, reasonConfig)
	}
	if file := config.ExcludesFile(); file != "" {
		p.guard(file, reasonSettings)
	}
}

// guard holds what abs leads to on the local disk, with everything below, and returns that path.
func (p *Policy) guard(abs, reason string) string {
	end := p.trace(abs)
	if _, holdsRoot := below(Fold(end), Fold(p.root)); !holdsRoot {
		p.guarded[Fold(end)] = reason
	}
	return end
}

// trace resolves abs on the local disk, and notes the way: a link put there would divert it.
func (p *Policy) trace(abs string) string {
	start := "/"
	if rel, inside := below(p.root, abs); inside {
		start, abs = p.root, rel
	}
	end, _ := follow(start, abs, func(step string) (Kind, string, bool) {
		p.waypoints[Fold(step)] = true
		kind, target := onDisk(step)
		return kind, target, true
	})
	return end
}

// learnEntries looks for links at held paths in dir, and in its subdirectories that can have some.
func (p *Policy) learnEntries(dir string) {
	if p.listed[dir] {
		return
	}
	p.listed[dir] = true
	for _, name := range p.notFiles(dir) {
		abs := path.Join(dir, name)
		if !p.named(Fold(abs), 0).matters() {
			continue
		}
		if kind, _ := onDisk(abs); kind == Symlink {
			p.learnLink(abs)
		} else if kind == Dir && Fold(name) != ".git" {
			p.learnEntries(abs)
		}
	}
}

func (p *Policy) learnLink(abs string) {
	if !p.named(Fold(abs), 0).matters() {
		return
	}
	end := p.trace(abs)
	p.aliases[Fold(end)] = append(p.aliases[Fold(end)], Fold(abs))
	if _, inside := below(p.root, end); inside {
		p.learnEntries(end)
	}
}

// notFiles returns the names in dir that could be held links or lead to some, or none if it cannot be read.
func (p *Policy) notFiles(dir string) []string {
	if rel, inside := below(p.root, dir); inside && p.Known != nil {
		if names, ok := p.Known(rel); ok && len(names) < maxListing {
			return names
		}
	}
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	entries, _ := f.ReadDir(maxListing)
	var names []string
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	if len(entries) == maxListing {
		names = slices.AppendSeq(names, maps.Keys(patterns().byFirst))
	}
	return names
}
