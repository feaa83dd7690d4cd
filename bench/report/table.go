package report

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/sow/sow/internal/base/quote"
)

const absent = "-"

func format(metric Metric, value float64) string {
	switch {
	case metric == LocalIdle || metric == RemoteIdle:
		return fmt.Sprintf("%.1f%%", value*100)
	case !strings.HasSuffix(string(metric), string(Time)):
	case value < 1:
		return fmt.Sprintf("%.0f ms", value*1000)
	default:
		return fmt.Sprintf("%.2f s", value)
	}
	return humanize.BytesN(uint64(value), 3)
}

// cell shows the medians of one or more metrics, parted by slashes.
func (e Entry) cell(metrics ...Metric) string {
	var parts []string
	for _, metric := range metrics {
		part := absent
		if value, ok := e.Median(metric); ok {
			part = format(metric, value)
		}
		parts = append(parts, part)
	}
	if !slices.ContainsFunc(parts, func(part string) bool { return part != absent }) {
		return absent
	}
	return strings.Join(parts, " / ")
}

func (r Row) header() []string {
	if len(r.Steps) > 0 {
		return slices.Concat([]string{"through"}, r.Steps, []string{"notes"})
	}
	return []string{"tool", "time", "time / sow's", "bytes up / down", "CPU local / remote", "memory local / remote", "notes"}
}

func (r Row) cells(e Entry) []string {
	ratio := absent
	own, ok := e.Median(Time)
	if subject, known := r.median(Subject, Time); ok && known && e.Name != Subject {
		ratio = fmt.Sprintf("%.2fx", own/subject)
	}
	var notes []string
	note := func(label string, metrics ...Metric) {
		if cell := e.cell(metrics...); cell != absent {
			notes = append(notes, label+" "+cell)
		}
	}
	note("p99", P99)
	note("idle CPU", LocalIdle, RemoteIdle)
	note("output", OutputSize)
	if e.Failure != "" {
		notes = append(notes, "FAILED: "+strings.Join(strings.Fields(quote.Text(e.Failure)), " "))
	}
	if len(r.Steps) > 0 {
		cells := []string{e.Name}
		for _, step := range r.Steps {
			cells = append(cells, e.cell(Step(step)))
		}
		return append(cells, strings.Join(notes, "; "))
	}
	return []string{
		e.Name, e.cell(Time), ratio, e.cell(BytesUp, BytesDown),
		e.cell(LocalCPU, RemoteCPU), e.cell(LocalMemory, RemoteMemory), strings.Join(notes, "; "),
	}
}

func (r Row) verdicts() []string {
	var lines []string
	for _, target := range r.Targets {
		verdict, ok := r.Judge(target)
		if !ok {
			lines = append(lines, "not judged: "+target.Text)
			continue
		}
		word := "MISSED"
		if verdict.Met() {
			word = "met"
		}
		lines = append(lines, fmt.Sprintf("%s: %s (%s, limit %s)",
			word, target.Text, format(target.Metric, verdict.Value), format(target.Metric, verdict.Limit)))
	}
	return lines
}

// Text renders one row for a terminal.
func (r Row) Text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", r.Name, quote.Text(r.Title))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  "+strings.Join(r.header(), "\t"))
	for _, entry := range r.Entries {
		fmt.Fprintln(table, "  "+strings.Join(r.cells(entry), "\t"))
	}
	_ = table.Flush() // A Builder cannot fail.
	for _, line := range r.verdicts() {
		fmt.Fprintln(&out, "  "+line)
	}
	return out.String()
}

var markdownEscaper = strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", `\<`, "*", `\*`, "_", `\_`, "[", `\[`, "`", "\\`", "\n", " ")

// markdownTable renders rows of one kind, with any targets on the Subject's lines.
func markdownTable(rows []Row) string {
	if len(rows) == 0 {
		return ""
	}
	var out strings.Builder
	line := func(work string, cells, targets []string) {
		fmt.Fprintf(&out, "| %s |", markdownEscaper.Replace(work))
		for _, cell := range cells {
			fmt.Fprintf(&out, " %s |", markdownEscaper.Replace(cell))
		}
		if len(rows[0].Steps) == 0 {
			fmt.Fprintf(&out, " %s |", strings.ReplaceAll(markdownEscaper.Replace(strings.Join(targets, "\x00")), "\x00", "<br>"))
		}
		out.WriteByte('\n')
	}
	line("work", rows[0].header(), []string{"targets"})
	fmt.Fprintln(&out, strings.Repeat("|---", strings.Count(out.String(), "|")-1)+"|")
	for _, row := range rows {
		work := row.Title
		for _, entry := range row.Entries {
			var targets []string
			if entry.Name == Subject {
				targets = row.verdicts()
			}
			line(work, row.cells(entry), targets)
			work = ""
		}
	}
	return out.String()
}

// Markdown renders the races as one table, and the rows with Steps as one for each list of those.
func (r Results) Markdown() string {
	var out strings.Builder
	rest := r.Rows
	for len(rest) > 0 {
		steps := rest[0].Steps
		var table, others []Row
		for _, row := range rest {
			if slices.Equal(row.Steps, steps) {
				table = append(table, row)
			} else {
				others = append(others, row)
			}
		}
		out.WriteString(markdownTable(table))
		if rest = others; len(rest) > 0 {
			out.WriteByte('\n')
		}
	}
	for _, machine := range r.Machines {
		fmt.Fprintf(&out, "\nMeasured on %s.\n", markdownEscaper.Replace(machine))
	}
	return out.String()
}
