package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sow/sow/bench/corpus"
)

type options struct {
	rows                      *regexp.Regexp
	tools                     []string
	runs                      int
	sow, cache, work          string
	userCorpus                *corpus.Corpus
	list, keep, merge         bool
	json, markdown, svg, tree string
	earlier                   []string
}

const usage = `Usage: go run ./bench [flags] [EARLIER.json...]

Races sow against its peers over a real sshd and a shaped link, on Linux.
Results from the JSON files fill in the tools and rows that are not raced, so
that "-tools sow peers.json" judges sow against the peers of an earlier run.

`

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	flags.Func("rows", "race the rows whose names match `regexp`; . is all (default: those starred by -list)", func(s string) (err error) {
		o.rows, err = regexp.Compile(s)
		return err
	})
	flags.Func("tools", "race only this comma-separated `list`; all adds the peers that -list has in brackets", func(s string) error {
		o.tools = strings.Fields(strings.ReplaceAll(s, ",", " "))
		return nil
	})
	flags.IntVar(&o.runs, "runs", 1, "runs of each tool, of which the median counts")
	flags.StringVar(&o.sow, "sow", "", "use the sow at `path`, with its sow-agent beside it, and build none")
	flags.StringVar(&o.tree, "dir", "", "race on a copy of this `directory`")
	flags.StringVar(&o.cache, "cache", "", "`directory` for the corpora (default: sow-bench in the user's cache)")
	flags.StringVar(&o.work, "work", "/var/tmp", "`directory` for the runs: on a disk, and under root open to other users")
	flags.BoolVar(&o.list, "list", false, "list the rows and their tools")
	flags.BoolVar(&o.keep, "keep", false, "keep the trees and state of all runs")
	flags.BoolVar(&o.merge, "merge", false, "race nothing: only join the JSON files")
	flags.StringVar(&o.json, "json", "", "write all runs to `file`")
	flags.StringVar(&o.markdown, "markdown", "", "write the table to `file`")
	flags.StringVar(&o.svg, "svg", "", "write the chart to `file`")
	_ = flags.Parse(args) // It exits on an error.
	o.earlier = flags.Args()
	switch {
	case o.runs < 1:
		return o, errors.New("-runs must be 1 or more")
	case o.merge && len(o.earlier) == 0:
		return o, errors.New("-merge needs one or more JSON files, after the flags")
	}
	return o, o.resolvePaths()
}

func (o *options) resolvePaths() (err error) {
	if o.cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("%w: pass -cache", err)
		}
		o.cache = filepath.Join(base, "sow-bench")
	}
	if o.cache, err = filepath.Abs(o.cache); err != nil {
		return err
	}
	if o.work, err = filepath.Abs(o.work); err != nil {
		return err
	}
	if o.sow != "" {
		if o.sow, err = filepath.Abs(o.sow); err != nil {
			return err
		}
		if _, err := exec.LookPath(o.sow); err != nil || !plainPath.MatchString(o.sow) {
			return errors.New("-sow must name a program, by a path of only letters, digits and ./+-_")
		}
	}
	if o.tree == "" {
		return nil
	}
	info, err := os.Stat(o.tree)
	if err != nil || !info.IsDir() {
		return fmt.Errorf("-dir %s is not a directory", o.tree)
	}
	for dir, last := o.work, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		if parent, err := os.Stat(dir); err == nil && os.SameFile(info, parent) {
			return errors.New("-dir holds the benchmark's own files: pass a -work outside it")
		}
	}
	resolved, err := filepath.EvalSymlinks(o.tree)
	o.userCorpus = corpus.CopyOf(resolved)
	return err
}

// catalogue returns every row, and how many at its start run by default.
func (o options) catalogue() (rows []row, defaults int) {
	first, rest := mainRows(), slices.Concat(
		firstRunRows(), otherRows(), spriteRows(), openRows(corpus.Linux, "open-", "linux"), callsRows(), tourRows(), forkTourRows(), cacheTourRows(),
	)
	if o.userCorpus != nil {
		first, rest = userRows(o.userCorpus), slices.Concat(userFirstRunRows(o.userCorpus), openRows(o.userCorpus, "dir-open-", "your directory"), first, rest)
	}
	return slices.Concat(first, rest), len(first)
}

// selectRows returns the rows to race, each with the entrants that are wanted.
func (o options) selectRows() ([]row, error) {
	rows, defaults := o.catalogue()
	known := []string{"all"}
	var selected []row
	for i, r := range rows {
		for _, e := range r.entrants {
			known = append(known, e.tool.family)
		}
		r.entrants = slices.DeleteFunc(slices.Clone(r.entrants), func(e entrant) bool { return !o.wants(e) })
		if len(r.entrants) > 0 && (o.rows == nil && i < defaults || o.rows != nil && o.rows.MatchString(r.name)) {
			selected = append(selected, r)
		}
	}
	slices.Sort(known)
	known = slices.Compact(known)
	for _, name := range o.tools {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("-tools has no %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	if len(selected) == 0 {
		return nil, errors.New("no row matches -rows and -tools: see -list")
	}
	return selected, nil
}

func (o options) wants(e entrant) bool {
	if len(o.tools) == 0 {
		return !e.onRequest
	}
	return slices.Contains(o.tools, "all") || slices.Contains(o.tools, e.tool.family)
}
