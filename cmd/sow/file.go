package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sow/sow/seed"
)

// readResult has Content only if that went nowhere else.
type readResult struct {
	seed.File
	Content *captured `json:"content,omitempty"`
}

// withFile runs work on the link that the flags name, and on arg as a path of its workspace.
func (a *app) withFile(arg string, work func(l *seed.Link, path string) error) error {
	return a.withLinks(seed.Settings{}, []string{arg}, func(links []*seed.Link, paths []string) error {
		switch {
		case arg == "":
			return usage("the path is empty", "name a file in the workspace")
		case filepath.IsAbs(arg) && !filepath.IsLocal(paths[0]):
			// An absolute path that is not in the local workspace is the remote's.
			return work(links[0], arg)
		}
		return work(links[0], paths[0])
	})
}

func (a *app) readCommand() *cobra.Command {
	var hashOnly bool
	var output string
	cmd := &cobra.Command{
		Use:     "read PATH",
		Short:   "Print one remote file",
		Long:    "Print one file of the remote workspace, ignored or not. Exit code 0 means that\nall of it arrived and matched its hash.",
		Example: "  sow read build/test.log | less\n  sow read dist/app.tar -o app.tar\n  sow read --hash notes.md",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withFile(args[0], func(l *seed.Link, path string) error {
				result, err := a.read(cmd.Context(), l, path, output, hashOnly || a.dryRun && output != "")
				return a.conclude(&result, err, func() {
					if hashOnly {
						a.say(result.Hash)
					}
				})
			})
		},
	}
	cmd.Flags().BoolVar(&hashOnly, "hash", false, "print only its BLAKE3 hash, as write --if-hash takes it")
	cmd.Flags().StringVarP(&output, "output", "o", "", "save it as `FILE`, once it is verified")
	cmd.MarkFlagsMutuallyExclusive("hash", "output")
	return cmd
}

func (a *app) read(ctx context.Context, l *seed.Link, path, output string, hashOnly bool) (result readResult, err error) {
	switch {
	case hashOnly:
		result.File, err = seed.Read(ctx, l, path, nil)
	case output != "":
		result.File, err = seed.Download(ctx, l, path, a.path(output))
	case a.json:
		content := capture()
		result.File, err = seed.Read(ctx, l, path, content)
		result.Content = capturedIn(content)
	default:
		stdout, end := remoteOutput(os.Stdout)
		defer end()
		result.File, err = seed.Read(ctx, l, path, stdout)
	}
	return result, err
}

func (a *app) writeCommand() *cobra.Command {
	var options seed.WriteOptions
	cmd := &cobra.Command{
		Use:   "write PATH",
		Short: "Write standard input to one remote file",
		Long: `Write standard input to one file of the remote workspace, creating its parents.
The file is replaced whole or not at all. The next pull sees a remote edit.`,
		Example: "  sow write data/input.csv < input.csv\n  sow write notes.md --if-hash \"$hash\" < notes.new",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("if-hash") && options.IfHash == "" {
				return usage("--if-hash is empty", "give it what `sow read --hash PATH` prints, or `none` for a new file")
			}
			options.DryRun = a.dryRun
			return a.withFile(args[0], func(l *seed.Link, path string) error {
				file, err := seed.Write(cmd.Context(), l, path, os.Stdin, options)
				return a.conclude(&file, err, func() {
					a.tell(a.did("Wrote", "write") + " " + name(file.Path) + ": " + size(file.Size) + ", hash " + file.Hash)
				})
			})
		},
	}
	cmd.Flags().StringVar(&options.IfHash, "if-hash", "", "write only if the file has the hash `H`; with none, only if it does not exist")
	return cmd
}
