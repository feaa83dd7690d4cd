package gitsync

import (
	"context"
	"maps"
	"slices"
	"strings"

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
func (p pair) findFlaws(ctx context.Context, tips []string, staged []change) (f flaws, err error) {
	if len(tips)+len(staged) == 0 {
		return f, nil
	}
	config, err := p.Config(ctx)
	if err != nil {
		return f, err
	}
	usesLFS := p.config["filter.lfs.clean"] != "" || p.config["filter.lfs.process"] != ""
	encrypting, err := ignore.EncryptingFilters(ctx, p.Repo, config)
	if err != nil || len(encrypting) == 0 && !usesLFS {
		return f, err
	}
	blobs, err := p.newBlobs(ctx, tips, staged)
	if err != nil || len(blobs) == 0 {
		return f, err
	}
	filters, err := p.filtersOf(ctx, blobs)
	if err != nil {
		return f, err
	}
	if len(encrypting) > 0 {
		// What the index encrypts stays so, whatever the remote has done to the attributes.
		indexed, err := p.filtersOf(ctx, blobs, "--cached")
		if err != nil {
			return f, err
		}
		maps.DeleteFunc(indexed, func(_, name string) bool { return !slices.Contains(encrypting, name) })
		maps.Copy(filters, indexed)
	}
	blobs = filter(blobs, func(b newBlob) bool {
		return b.size > 0 && (usesLFS && filters[b.path] == "lfs" || slices.Contains(encrypting, filters[b.path]))
	})
	starts, err := p.starts(ctx, blobs)
	for i, start := range starts {
		path := blobs[i].path
		switch pointer, isPointer := parsePointer(start); {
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
	return flaws{distinct(f.clear...), distinct(f.raw...), distinct(f.dangling...)}, err
}

// filtersOf returns the filter attribute of each blob's path.
func (r *repo) filtersOf(ctx context.Context, blobs []newBlob, options ...string) (map[string]string, error) {
	var paths strings.Builder
	for _, b := range blobs {
		paths.WriteString(b.path + "\x00")
	}
	out, err := r.text(ctx, paths.String(), append([]string{"check-attr", "-z", "--stdin", "filter"}, options...)...)
	filters := map[string]string{}
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		filters[fields[0]] = fields[2]
	}
	return filters, err
}

// needFit refuses commits that are unfit.
func (p pair) needFit(ctx context.Context, tip string) error {
	unfit, err := p.unfit(ctx, tip)
	if unfit == nil {
		return err
	}
	unfit.Message = "the remote's commits" + where(p.local.Path) + " stay off your branches: " + unfit.Message
	return unfit
}

// unfit says why the remote's commits up to tip must not join a branch here, or returns nil.
func (p pair) unfit(ctx context.Context, tip string) (*fault.Error, error) {
	if tip == "" || tip == p.local.Head {
		return nil, nil
	}
	f, err := p.findFlaws(ctx, []string{tip}, nil)
	if err != nil || len(f.paths()) == 0 {
		return nil, err
	}
	base, err := p.mergeBase(ctx, p.local.Head, tip)
	git := remoteGit(p.local.Path)
	next := "have the remote make those commits again without that, then run the same command again"
	if base != "" {
		next = "turn them back into edits with `" + git + " reset --quiet " + quote.Shell(base) + "`, then run `sow pull` and commit here"
	}
	switch {
	case len(f.clear) > 0:
		return fault.New(fault.Refused, "git_unencrypted", "they hold "+some(f.clear)+" in the clear, which git encrypts here", next), err
	case len(f.raw) > 0:
		return fault.New(fault.Refused, "git_lfs_bypassed", "they hold "+some(f.raw)+" itself, where git-lfs should have put a pointer", next), err
	}
	return fault.New(fault.Refused, "git_lfs_absent", "the remote has no sound LFS object for a version of "+some(f.dangling),
		"if its origin has that, get it with `"+git+" lfs fetch --all` and run the same command again; or "+next), err
}
