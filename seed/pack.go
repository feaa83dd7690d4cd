package seed

import (
	"cmp"
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/copy/pack"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// PackOptions adjust an archive.
type PackOptions struct {
	// Level is "fast", "default" (or empty), "better" or "best". At the last two,
	// sow keeps a copy, which later seeds of this workspace send without compressing again.
	Level string
	// Since makes the archive a delta: an OCI image layer with the files that have changed, and whiteouts for
	// those that are gone. It is the path of an earlier, whole pack, or else names a commit.
	Since string
	// DryRun lists what would be packed, and writes nothing.
	DryRun bool
}

var packLevels = map[string]block.Level{"fast": block.Light, "default": block.Default, "better": block.Better, "best": block.Best}

// Pack writes the files that a seed of the link would send as a .tar.zst, which
// stock tar extracts. It does not connect, so the link may come from [Unlinked].
// With [io.Discard] for out, it makes only the copy that sow keeps.
func Pack(ctx context.Context, l *Link, out io.Writer, o PackOptions) (*Result, error) {
	level, ok := packLevels[cmp.Or(o.Level, "default")]
	if !ok {
		return nil, fault.New(fault.Usage, "usage", quote.Name(o.Level)+" is no level", "use fast, default, better or best")
	}
	return session.Of(l).Do(ctx, session.Mode{}, func(ctx context.Context, op *session.Operation) error {
		result := op.Result
		// Only a slow level saves a seed more than the disk that it takes.
		keeping := level >= block.Better && !o.DryRun && o.Since == ""
		local, err := op.Scanner(tree.ScanOptions{Lazy: !keeping && o.Since == ""})(ctx)
		if err != nil {
			return err
		}
		result.Link, result.Target, result.DryRun = "", "", o.DryRun
		if o.Since != "" {
			return packDelta(ctx, op, local, out, level, o)
		}
		contents := firstCopy(local, result)
		if o.DryRun {
			return nil
		}
		progress := op.Progress.Meter(link.PhasePacking, contents)
		group, ctx := errgroup.WithContext(ctx)
		if keeping {
			keep := delta.Sender{Root: op.Host.Tree.Root, Store: op.Host.Store, Tree: local}
			if out == io.Discard {
				keep.Progress = progress
			}
			group.Go(func() error { return keep.Prepare(ctx, level) })
		}
		if !keeping || out != io.Discard {
			group.Go(func() error {
				return pack.Archive{Root: op.Host.Tree.Root, Entries: local.All(), Level: level, Progress: progress}.Write(ctx, out)
			})
		}
		return group.Wait()
	})
}

// firstCopy notes in result what a first copy of a tree holds and leaves, and returns the former.
func firstCopy(local *manifest.Node, result *report.Draft) []manifest.Change {
	contents := manifest.Without(manifest.Diff(nil, local), func(c manifest.Change) bool {
		result.Opaque(c.Path, c.New, "")
		return c.New.Kind == manifest.Opaque
	})
	result.Seeded, result.Home = true, report.Home(local)
	result.Record(contents, nil)
	return contents
}
