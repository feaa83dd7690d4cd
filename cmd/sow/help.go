package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The headings under which the help lists flags. Those with none come first.
const (
	selectionFlags  = "Flags for what is carried, which the link remembers"
	connectionFlags = "Flags for the connection, which the link remembers"
	spriteFlags     = "Flags for Sprites"
)

// sectionKey is the annotation that holds a flag's heading.
const sectionKey = "section"

// section puts the flags that add defines under a heading.
func section(flags *pflag.FlagSet, heading string, add func(*pflag.FlagSet)) {
	added := pflag.NewFlagSet(heading, pflag.ContinueOnError)
	add(added)
	added.VisitAll(func(flag *pflag.Flag) { _ = added.SetAnnotation(flag.Name, sectionKey, []string{heading}) })
	flags.AddFlagSet(added)
}

// flagSections returns the usage of a command's flags, each under its heading.
func flagSections(flags *pflag.FlagSet) string {
	headings := []string{"Flags", selectionFlags, connectionFlags, spriteFlags}
	sections := map[string]*pflag.FlagSet{}
	flags.VisitAll(func(flag *pflag.Flag) {
		heading := cmp.Or(strings.Join(flag.Annotations[sectionKey], ""), headings[0])
		if !slices.Contains(headings, heading) {
			headings = append(headings, heading)
		}
		if sections[heading] == nil {
			sections[heading] = pflag.NewFlagSet(heading, pflag.ContinueOnError)
		}
		sections[heading].AddFlag(flag)
	})
	var parts []string
	for _, heading := range headings {
		if sections[heading] != nil {
			parts = append(parts, heading+":\n"+strings.TrimRight(sections[heading].FlagUsages(), "\n"))
		}
	}
	return strings.Join(parts, "\n\n")
}

// groupHelp has the help of root, and of all below it, list flags by section and commands in the order of their use.
func groupHelp(root *cobra.Command) {
	cobra.EnableCommandSorting = false
	cobra.AddTemplateFunc("flagSections", flagSections)
	const plainFlags = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), plainFlags, "{{flagSections .LocalFlags}}", 1))
}

// addGroup adds commands that the help lists under a heading.
func addGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	root.AddCommand(commands...)
}

// group returns a command that only holds others, and has their first examples.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	var names, examples []string
	for _, cmd := range commands {
		example, _, _ := strings.Cut(cmd.Example, "\n")
		names, examples = append(names, cmd.Name()), append(examples, example)
	}
	parent := &cobra.Command{
		Use: use, Short: short, Example: strings.Join(examples, "\n"), Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usage("`sow "+use+"` needs a subcommand", "add one of "+strings.Join(names, ", "))
		},
	}
	parent.AddCommand(commands...)
	return parent
}
