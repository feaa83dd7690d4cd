package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/bench/trees"
)

// trialTimeout ends a tool that hangs.
const trialTimeout = 15 * time.Minute

// race runs a row's entrants in turn, starting with another each round. A tool
// that fails is reported in its entry; an error means that nothing can go on.
func (r *rig) race(ctx context.Context, row *row) (report.Row, error) {
	result := report.Row{Name: row.name, Title: row.fullTitle(), Targets: row.targets, Steps: row.entrants[0].tool.steps}
	dir, err := r.corpora(row.corpus).Get(ctx, row.corpus)
	if err != nil {
		return result, err
	}
	t := trial{rig: r, row: row, corpusDir: dir, source: dir}
	if row.corpus == corpus.Linux {
		t.source = filepath.Join(dir, "old")
	}
	// Reading the source puts it in the page cache for the first tool too.
	if r.lastRead != t.source {
		if err := (trees.Rules{}).Check(t.source, t.source); err != nil {
			return result, err
		}
		r.lastRead = t.source
	}
	for _, e := range row.entrants {
		result.Entries = append(result.Entries, report.Entry{Name: e.name})
	}
	n := len(row.entrants)
	for turn := range r.runs * n {
		i := (turn + turn/n) % n
		entry := &result.Entries[i]
		if entry.Failure != "" {
			continue
		}
		if err := r.makeRoom(); err != nil {
			return result, err
		}
		t.tool = row.entrants[i].tool
		trialCtx, cancel := context.WithTimeout(ctx, trialTimeout)
		sample, err := row.entrants[i].work(trialCtx, t)
		cancel()
		switch {
		case ctx.Err() != nil:
			return result, context.Cause(ctx)
		case err != nil:
			entry.Failure = err.Error()
		default:
			entry.Runs = append(entry.Runs, sample)
		}
	}
	return result, nil
}

func (r *row) fullTitle() string { return r.title + ", " + r.link.name }
