// Package report holds the benchmark's results, judges them against their
// targets, and renders them as tables and a chart.
package report

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
)

// Subject is the entry that every target is about.
const Subject = "sow"

// A Metric names one measured quantity. The name of a time ends in that of [Time].
type Metric string

// Times are in seconds, sizes in bytes, and idle CPU a share of one core.
const (
	Time         Metric = "seconds"
	P99          Metric = "p99_seconds"
	BytesUp      Metric = "bytes_up"
	BytesDown    Metric = "bytes_down"
	Bytes        Metric = "bytes"
	LocalCPU     Metric = "local_cpu_seconds"
	RemoteCPU    Metric = "remote_cpu_seconds"
	LocalMemory  Metric = "local_peak_bytes"
	RemoteMemory Metric = "remote_peak_bytes"
	LocalIdle    Metric = "local_idle_cpu"
	RemoteIdle   Metric = "remote_idle_cpu"
	OutputSize   Metric = "output_bytes"
)

// Step returns the metric for the time that one of a row's Steps takes.
func Step(name string) Metric { return Metric(name) + " " + Time }

// A Sample is one run. It lacks the metrics that could not be measured.
type Sample map[Metric]float64

// An Entry is one tool's runs of one row.
type Entry struct {
	Name string   `json:"name"`
	Runs []Sample `json:"runs"`
	// Failure says why a run failed or left a wrong tree. It voids all runs.
	Failure string `json:"failure,omitempty"`
}

// Median returns the median of a metric over the runs, if there is one.
func (e Entry) Median(metric Metric) (float64, bool) {
	var values []float64
	for _, run := range e.Runs {
		if value, ok := run[metric]; ok {
			values = append(values, value)
		}
	}
	if e.Failure != "" || len(values) == 0 {
		return 0, false
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, true
}

// Percentile returns the nearest-rank percentile of one or more values.
func Percentile(values []float64, percent int) float64 {
	rank := int(math.Ceil(float64(percent*len(values)) / 100))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// A Target limits one of the Subject's metrics to Factor times the lowest among
// Peers, plus Slack. With no Peers the limit is Slack.
type Target struct {
	Text   string   `json:"text"`
	Metric Metric   `json:"metric"`
	Peers  []string `json:"peers,omitempty"`
	Factor float64  `json:"factor,omitempty"`
	Slack  float64  `json:"slack,omitempty"`
}

// A Row is one piece of work, and how each tool did at it.
type Row struct {
	Name    string   `json:"name"`
	Title   string   `json:"title"`
	Targets []Target `json:"targets"`
	Entries []Entry  `json:"entries"`
	// Steps, if the row has any, are timed one by one, and it is no race.
	Steps []string `json:"steps,omitempty"`
}

func (r Row) median(name string, metric Metric) (float64, bool) {
	for _, entry := range r.Entries {
		if entry.Name == name {
			return entry.Median(metric)
		}
	}
	return 0, false
}

// A Verdict is the Subject's value beside a target's limit.
type Verdict struct{ Value, Limit float64 }

// Met reports whether the value is within the limit.
func (v Verdict) Met() bool { return v.Value <= v.Limit }

// Judge returns false if the Subject, or every one of the peers, has no result.
func (r Row) Judge(target Target) (Verdict, bool) {
	var peers []float64
	for _, peer := range target.Peers {
		if value, ok := r.median(peer, target.Metric); ok {
			peers = append(peers, value)
		}
	}
	value, ok := r.median(Subject, target.Metric)
	verdict := Verdict{Value: value, Limit: target.Slack}
	if len(peers) > 0 {
		verdict.Limit += target.Factor * slices.Min(peers)
	}
	return verdict, ok && (len(peers) > 0 || len(target.Peers) == 0)
}

// Results are what one or more invocations measured.
type Results struct {
	// Machines describes the hardware and the peers' versions.
	Machines []string `json:"machines"`
	Rows     []Row    `json:"rows"`
}

// split returns the races, and the rows that have Steps.
func (r Results) split() (races, stepped []Row) {
	for _, row := range r.Rows {
		if len(row.Steps) > 0 {
			stepped = append(stepped, row)
		} else {
			races = append(races, row)
		}
	}
	return races, stepped
}

// Load reads the JSON form of Results.
func Load(path string) (Results, error) {
	var results Results
	data, err := os.ReadFile(path)
	if err != nil {
		return results, err
	}
	if err := json.Unmarshal(data, &results); err != nil || results.Rows == nil {
		return results, fmt.Errorf("%s holds no results: pass a file that bench -json wrote", path)
	}
	return results, nil
}

// Merge adds later results to r.
func (r *Results) Merge(later Results) {
	for _, machine := range later.Machines {
		r.Machines = upsert(r.Machines, machine, func(m string) string { return m })
	}
	for _, row := range later.Rows {
		r.Add(row)
	}
}

// Add records a row and returns it joined with the entries of other tools that
// r had for it already.
func (r *Results) Add(row Row) Row {
	var entries []Entry
	if i := slices.IndexFunc(r.Rows, func(old Row) bool { return old.Name == row.Name }); i >= 0 {
		entries = slices.Clone(r.Rows[i].Entries)
	}
	for _, entry := range row.Entries {
		entries = upsert(entries, entry, func(e Entry) string { return e.Name })
	}
	row.Entries = entries
	r.Rows = upsert(r.Rows, row, func(r Row) string { return r.Name })
	return row
}

// upsert replaces the element that has item's key, or else appends item.
func upsert[T any](list []T, item T, key func(T) string) []T {
	i := slices.IndexFunc(list, func(old T) bool { return key(old) == key(item) })
	if i < 0 {
		return append(list, item)
	}
	list[i] = item
	return list
}
