package seed

import (
	"context"
	"io"
	"os"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/pack"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// packDelta writes what local has changed since o.Since.
func packDelta(ctx context.Context, op *session.Operation, local *manifest.Node, out io.Writer, level block.Level, o PackOptions) error {
	base, err := packBase(ctx, op, local, o.Since)
	if err != nil {
		return err
	}
	selection, err := op.Selection(ctx)
	if err != nil {
		return err
	}
	layer, err := pack.NewDelta(base, local, selection.Selects)
	if err != nil {
		return err
	}
	if err := selection.Err(); err != nil {
		return err
	}
	for path, n := range local.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Opaque }) {
		op.Result.Opaque(path, n.Value(), "")
	}
	op.Result.Home = report.Home(local)
	op.Result.Record(layer.Changes, nil)
	if o.DryRun {
		return nil
	}
	progress := op.Progress.Meter(link.PhasePacking, layer.Changes)
	return pack.Archive{Root: op.Host.Tree.Root, Entries: layer.Entries(), Delta: true, Level: level, Progress: progress}.Write(ctx, out)
}

func packBase(ctx context.Context, op *session.Operation, local *manifest.Node, since string) (*manifest.Node, error) {
	if isFile(since) {
		return pack.ReadBase(ctx, since)
	}
	base, err := pack.CommitBase(ctx, op.Host.Tree.Root, local, since)
	if err != nil && ctx.Err() == nil {
		return nil, fault.New(fault.Usage, "usage", quote.Name(since)+" is neither a pack nor a commit that git can list here",
			"name a file that `sow pack` wrote, or a commit, as in `--since HEAD`").Because(err)
	}
	return base, err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
