package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func versionLine() string {
	return "sow " + buildVersion() + " " + runtime.GOOS + "/" + runtime.GOARCH + " " + runtime.Version()
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print sow's version",
		Example: "  sow version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			result := struct {
				Version  string `json:"version"`
				Platform string `json:"platform"`
				Go       string `json:"go"`
			}{buildVersion(), runtime.GOOS + "/" + runtime.GOARCH, runtime.Version()}
			return a.conclude(result, nil, func() { a.say(versionLine()) })
		},
	}
}

func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man",
		Short:   "Print the manual page",
		Example: "  sow man | man -l -",
		Args:    cobra.NoArgs,
		Run:     func(cmd *cobra.Command, _ []string) { a.printManual(cmd.Root()) },
	}
}

// printManual writes one roff page that holds the help of every command.
func (a *app) printManual(root *cobra.Command) {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n", "\n\\&").Replace
	verbatim := func(text string) {
		if text = strings.TrimRight(text, "\n"); text != "" {
			fmt.Fprintf(a.out, ".PP\n.nf\n\\&%s\n.fi\n", escape(text))
		}
	}
	fmt.Fprintf(a.out, ".TH SOW 1\n.SH NAME\nsow \\- %s\n.SH DESCRIPTION\n", strings.ToLower(root.Short))
	verbatim(root.Long)
	verbatim(root.Example)
	fmt.Fprintln(a.out, ".SH OPTIONS")
	verbatim(root.PersistentFlags().FlagUsagesWrapped(76))
	fmt.Fprintln(a.out, ".SH COMMANDS")
	var describe func(*cobra.Command)
	describe = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if !cmd.IsAvailableCommand() || cmd.Name() == "completion" {
				continue
			}
			fmt.Fprintf(a.out, ".SS %s\n%s.\n", escape(parent.CommandPath()+" "+cmd.Use), escape(cmd.Short))
			verbatim(cmd.Long)
			verbatim(cmd.LocalFlags().FlagUsagesWrapped(76))
			verbatim(cmd.Example)
			describe(cmd)
		}
	}
	describe(root)
}
