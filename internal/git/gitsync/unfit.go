package gitsync

import (
	"cmp"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/git/gitcmd"
)

// flaws holds the paths whose content from the remote went round a filter that it should have passed.
type flaws struct {
	// clear files should be encrypted, raw ones should be LFS pointers, and dangling ones point to an object that is not here.
	clear, raw, dangling []string
}

func (f flaws) paths() []string { return slices.Concat(f.clear, f.raw, f.dangling) }

// findFlaws checks the new commits of tips, and staged, against this side's filters.
func (p pair) findFlaws(tips []string, staged []change) (f flaws) {
	if len(tips)+len(staged) == 0 {
		return f
	}
	encrypting := p.encryptingFilters()
	usesLFS := p.config["filter.lfs.clean"] != "" || p.config["filter.lfs.process"] != ""
	if len(encrypting) == 0 && !usesLFS {
		return f
	}
	blobs := p.newBlobs(tips, staged)
	paths := transform(blobs, func(b newBlob) string { return b.path })
	filters := map[string]string{}
	for i, name := range p.attributes(paths, "filter") {
		filters[paths[i]] = name
	}
	if len(encrypting) > 0 {
		// What the index encrypts stays so, whatever the remote has done to the attributes.
		for i, name := range p.attributes(paths, "filter", "--cached") {
			if encrypting[name] {
				filters[paths[i]] = name
			}
		}
	}
	blobs = filter(blobs, func(b newBlob) bool {
		return b.size > 0 && (usesLFS && filters[b.path] == "lfs" || encrypting[filters[b.path]])
	})
	for i, start := range p.starts(blobs) {
		path := blobs[i].path
		switch pointer, isPointer := gitcmd.ParseLFSPointer(start); {
		case filters[path] != "lfs":
			if !gitcmd.IsCiphertext(start) {
				f.clear = append(f.clear, path)
			}
		case !isPointer:
			f.raw = append(f.raw, path)
		case !p.hasLFS(pointer):
			f.dangling = append(f.dangling, path)
		}
	}
	return flaws{distinct(f.clear...), distinct(f.raw...), distinct(f.dangling...)}
}

// encryptingFilters returns the names of this side's filters that encrypt.
func (r *repo) encryptingFilters() set {
	config, configErr := r.Config(r.ctx)
	names, err := ignore.EncryptingFilters(r.ctx, r.Repo, config)
	r.fail(cmp.Or(configErr, err))
	return setOf(names)
}

// needFit refuses commits that are unfit.
func (p pair) needFit(tip string) {
	if unfit := p.unfit(tip); unfit != nil {
		unfit.Message = "the remote's commits" + where(p.local.Path) + " stay off your branches: " + unfit.Message
		p.fail(unfit)
	}
}

// unfit says why the remote's commits up to tip must not join a branch here, or returns nil.
func (p pair) unfit(tip string) *fault.Error {
	if tip == "" || tip == p.local.Head {
		return nil
	}
	f := p.findFlaws([]string{tip}, nil)
	if len(f.paths()) == 0 {
		return nil
	}
	git := remoteGit(p.local.Path)
	next := "have the remote make those commits again without that, then run the same command again"
	if base := p.mergeBase(p.local.Head, tip); base != "" {
		next = "turn them back into edits with `" + git + " reset --quiet " + quote.Shell(base) + "`, then run `sow pull` and commit here"
	}
	switch {
	case len(f.clear) > 0:
		return fault.New(fault.Refused, "git_unencrypted", "they hold "+quote.Some(f.clear)+" in the clear, which git encrypts here", next)
	case len(f.raw) > 0:
		return fault.New(fault.Refused, "git_lfs_bypassed",
			"they hold "+quote.Some(f.raw)+" itself, where git-lfs should have put a pointer", next)
	}
	return fault.New(fault.Refused, "git_lfs_absent", "the remote has no sound LFS object for a version of "+quote.Some(f.dangling),
		"if its origin has that, get it with `"+git+" lfs fetch --all` and run the same command again; or "+next)
}
