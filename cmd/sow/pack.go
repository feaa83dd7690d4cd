package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func (a *app) packCommands() []*cobra.Command {
	var settings settingsFlags
	var options seed.PackOptions
	var output string
	cmd := &cobra.Command{
		Use:   "pack [DIR] -o FILE",
		Short: "Write the seed as a .tar.zst",
		Long: `Write the files that a seed of DIR would send as a .tar.zst, which stock tar
extracts. At --level better or best, sow keeps a copy, and later seeds of DIR send
that without compressing again.`,
		Example: "  sow pack -o seed.tar.zst\n  sow pack . -o /dev/null --level best",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o := a.options(a.settings(&settings))
			if len(args) > 0 {
				o.Dir = a.path(args[0])
			}
			if output == "-" && (a.json || isTerminal(os.Stdout)) {
				return usage("the archive cannot share standard output with JSON or a terminal", "name a file with -o")
			}
			options.DryRun = a.dryRun
			return a.pack(cmd.Context(), o, output, options)
		},
	}
	settings.addSelection(cmd.Flags())
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE`, or with - to standard output")
	cmd.Flags().StringVar(&options.Level, "level", "default", "how hard to compress: fast, default, better or best")
	_ = cmd.MarkFlagRequired("output")
	return []*cobra.Command{cmd}
}

func (a *app) pack(ctx context.Context, o seed.LinkOptions, output string, options seed.PackOptions) error {
	path, _ := filepath.Abs(a.path(output))
	root, _ := filepath.Abs(o.Dir)
	root = settings.RealPath(root)
	o.Settings.Exclude = append(o.Settings.Exclude, ignore.Inside(root, path)...)
	l, err := openForPack(o, root)
	if err != nil {
		return err
	}
	defer l.Close()
	var result *seed.Result
	write := func(out io.Writer) (err error) {
		result, err = seed.Pack(ctx, l, out, options)
		return err
	}
	switch {
	case output == "-" || a.dryRun:
		err = write(os.Stdout)
	case path == os.DevNull:
		err = write(io.Discard)
	default:
		err = replaceFile(path, write)
	}
	if err != nil {
		return err
	}
	if result.Target = link.Path(output); result.Pending() {
		a.exit = int(fault.Pending)
	}
	if output == "-" && !a.dryRun {
		a.out.Reset(os.Stderr)
	}
	show(a, result, func() {
		if !a.quiet {
			a.printChanges(result.Changes, true)
			a.say(map[bool]string{false: "Packed ", true: "Would pack "}[a.dryRun] + count(result.Added, "file") + ", " + size(result.Bytes) + ", into " + name(result.Target) + ".")
			a.printHome(result.Home)
		}
		a.printProblems(result.Problems)
	})
	return nil
}

// openForPack takes the selection of the directory's link, if it has one or --target names one.
// Otherwise the flags decide, and the secrets of all its links stay out.
func openForPack(o seed.LinkOptions, root string) (*seed.Link, error) {
	links, _ := seed.Links(o)
	if o.Name != "" || len(links) == 1 && string(links[0].Root) == root {
		return seed.Open(o)
	}
	for _, l := range links {
		for _, secret := range l.Settings.Secrets {
			o.Settings.Exclude = append(o.Settings.Exclude, ignore.Inside(root, secret.Local)...)
		}
	}
	return seed.Unlinked(o)
}

// replaceFile gives path the whole of what write produces, or leaves it as it is. A device or a pipe is written directly.
func replaceFile(path string, write func(io.Writer) error) error {
	path = settings.RealPath(path)
	temp := filepath.Join(filepath.Dir(path), ".sow-tmp-"+filepath.Base(path))
	info, err := os.Stat(path)
	direct := err == nil && !info.Mode().IsRegular()
	if direct {
		temp = path
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return fault.New(fault.Failed, "cannot_write", "cannot write "+name(link.Path(path)), "name a file in a directory that exists and is writable").Because(errors.Unwrap(err))
	}
	if err = write(file); err == nil && !direct {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); direct {
		return err
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	return os.Rename(temp, path)
}
