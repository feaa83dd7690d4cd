// Command bench races sow against rsync, tar pipes, Unison and Mutagen.
//
// Every tool goes through the same loopback sshd, over a master connection that
// is already open: directly (LAN), or through a relay at 100 Mbit/s (WAN) or
// 20 Mbit/s (home) with a round trip of 40 ms. Each run starts from a flushed
// disk and ends with its data flushed, and the trees are compared after it.
// Bytes are counted at the relay, so they include ssh's framing. CPU leaves out
// the ssh master and sshd, and memory is the peak of an end's largest process.
//
// It exits 1 if a run fails or leaves a wrong tree, but not for a missed target.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/sow/sow/bench/meter"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/base/quote"
)

func main() {
	code, err := run(filepath.Base(os.Args[0]), os.Args[1:])
	if err != nil {
		progress("%v", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

func run(name string, args []string) (int, error) {
	if name == meter.ShellName && len(args) == 2 {
		return meter.Run(args[1])
	}
	o, err := parseOptions(args)
	if err != nil {
		return 2, err
	}
	if o.list {
		return 0, listRows(o)
	}
	var results report.Results
	for _, path := range o.earlier {
		earlier, err := report.Load(path)
		if err != nil {
			return 2, err
		}
		results.Merge(earlier)
	}
	if o.merge {
		fmt.Print(results.Markdown())
		return 0, save(o, results)
	}
	rows, err := o.selectRows()
	if err != nil {
		return 2, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return 0, raceAll(ctx, o, rows, results)
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "bench:", quote.Text(fmt.Sprintf(format, args...)))
}

func listRows(o options) error {
	rows, defaults := o.catalogue()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, r := range rows {
		star := " "
		if i < defaults {
			star = "*"
		}
		var names []string
		for _, e := range r.entrants {
			if e.onRequest {
				e.name = "[" + e.name + "]"
			}
			names = append(names, e.name)
		}
		fmt.Fprintf(table, "%s %s\t%s\t%s\n", star, r.name, r.fullTitle(), strings.Join(names, " "))
	}
	return table.Flush()
}

// raceAll prints and saves the results as each row ends.
func raceAll(ctx context.Context, o options, rows []row, results report.Results) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("racing needs /proc and sync -f: run it on Linux")
	}
	r := &rig{options: o}
	if rows = r.dropUnavailable(rows); len(rows) == 0 {
		return errors.New("nothing can be raced: install what is missing")
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := r.start(ctx); err != nil {
		return err
	}
	usesSow := func(r row) bool {
		return slices.ContainsFunc(r.entrants, func(e entrant) bool { return e.tool.family == sow.family })
	}
	if r.sow == "" && slices.ContainsFunc(rows, usesSow) {
		dir, err := r.build(ctx, "sow", "sow-agent")
		if err != nil {
			return err
		}
		r.sow = filepath.Join(dir, "sow")
	}
	results.Merge(report.Results{Machines: []string{describeMachine(ctx)}})
	var failed []string
	for i := range rows {
		result, err := r.race(ctx, &rows[i])
		if err != nil {
			return err
		}
		if slices.ContainsFunc(result.Entries, func(e report.Entry) bool { return e.Failure != "" }) {
			failed = append(failed, result.Name)
		}
		fmt.Println(results.Add(result).Text())
		if err := save(o, results); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("runs failed in %s: repeat with -keep to look at their trees", strings.Join(failed, ", "))
	}
	return nil
}

// dropUnavailable leaves out, and names, what needs a program that is missing.
func (r *rig) dropUnavailable(rows []row) []row {
	told := map[string]bool{}
	lacks := func(what string, programs []string) bool {
		reason := missing(programs)
		if reason != "" && !told[what] {
			told[what] = true
			progress("skipping %s: %s", what, reason)
		}
		return reason != ""
	}
	var available []row
	for _, row := range rows {
		row.entrants = slices.DeleteFunc(row.entrants, func(e entrant) bool { return lacks(e.name, e.tool.needs) })
		if len(row.entrants) > 0 && (r.corpora(row.corpus).Has(row.corpus) || !lacks("corpus "+row.corpus.Name, row.corpus.Needs)) {
			available = append(available, row)
		}
	}
	return available
}

func save(o options, results report.Results) error {
	data, err := json.MarshalIndent(results, "", "  ")
	for path, content := range map[string]string{o.json: string(data) + "\n", o.markdown: results.Markdown(), o.svg: results.SVG()} {
		if path != "" && err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
	}
	return err
}

// describeMachine names the processor and the versions of the peers it finds.
func describeMachine(ctx context.Context) string {
	const script = `sed -n 's/^model name[^:]*: //p' /proc/cpuinfo | head -n 1
rsync --version | awk 'NR == 1 { print "rsync", $3 }'
zstd -qV | sed 's/^/zstd /'
unison -version | awk '{ print "Unison", $3 }'
mutagen version | sed 's/^/Mutagen /'`
	out, _ := exec.CommandContext(ctx, "sh", "-c", script).Output()
	return fmt.Sprintf("%d cores, %s", runtime.NumCPU(), strings.ReplaceAll(strings.TrimSpace(string(out)), "\n", ", "))
}
