package seed

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/link"
)

// PackFile is [Pack] of the directory o.Dir, as [OpenForPack] opens it, into the file
// at path. That is replaced whole or not at all, and is never part of the archive,
// nor is the pack that options.Since names.
func PackFile(ctx context.Context, o LinkOptions, path string, options PackOptions) (result *Result, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, fault.From(err)
	}
	o.Settings.Exclude = slices.Concat(o.Settings.Exclude, ignore.Inside(realDir(o.Dir), path))
	if isFile(options.Since) {
		o.Settings.Exclude = append(o.Settings.Exclude, ignore.Inside(realDir(o.Dir), realDir(options.Since))...)
	}
	l, err := OpenForPack(o)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	if options.DryRun || path == os.DevNull {
		return Pack(ctx, l, io.Discard, options)
	}
	err = replaceFile(path, func(out io.Writer) (err error) {
		result, err = Pack(ctx, l, out, options)
		return err
	})
	return result, fault.Typed(err)
}

// OpenForPack opens the directory o.Dir with the selection of its link, if it has one or
// o.Name names one. Otherwise o.Settings decide, and the secrets of all its links stay out.
func OpenForPack(o LinkOptions) (*Link, error) {
	root := realDir(o.Dir)
	links, _ := Links(o)
	if o.Name != "" || len(links) == 1 && string(links[0].Root) == root {
		return Open(o)
	}
	for _, l := range links {
		for _, secret := range l.Settings.Secrets {
			inside := ignore.Inside(root, secret.Local)
			o.Settings.Exclude = slices.Concat(o.Settings.Exclude, inside)
			// As a secret, which must exist, it keeps its copies out too.
			if len(inside) > 0 && isFile(secret.Local) {
				o.Settings.Secrets = append(slices.Clip(o.Settings.Secrets), link.Secret{Local: secret.Local})
			}
		}
	}
	return Unlinked(o)
}

func realDir(dir string) string {
	dir, _ = filepath.Abs(dir)
	return settings.RealPath(dir)
}
