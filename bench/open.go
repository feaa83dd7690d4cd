package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/pullback"
	seeding "github.com/sow/sow/seed"
)

// The first calls on a link connect, scan and start to follow events, so they are not timed.
const warmCalls, timedCalls = 2, 9

// A call seeds, pushes or reads a file, or else is one agent turn: it pushes, runs a command and pulls.
type call struct {
	Seed bool     `json:"seed,omitempty"`
	Push bool     `json:"push,omitempty"`
	Read string   `json:"read,omitempty"`
	Exec []string `json:"exec,omitempty"`

	// Method, if set, is any other of an SDK's link, as Python names it. clone and move_links work on $STATE/clone and $STATE/moved.
	Method  string          `json:"method,omitempty"`
	Args    []any           `json:"args,omitempty"`
	Options map[string]bool `json:"options,omitempty"`
}

// A caller makes calls between a pair's trees until it is closed.
type caller struct {
	do    func(call) error
	close func() error
}

type openCaller func(context.Context, *pair) (caller, error)

// A nextCall makes any local edit that goes before a call, and returns the call. files are from all over the tree.
type nextCall func(p *pair, files []string) (call, error)

// openRows has each row once for each client, since a row judges one entrant.
func openRows(c *corpus.Corpus, prefix, tree string) []row {
	within := func(trips int, more time.Duration) report.Target {
		limit := time.Duration(trips)*roundTrip + more
		return atMost(fmt.Sprintf("%d x the round trip plus %v", trips, more), report.Time, limit.Seconds())
	}
	var rows []row
	for _, client := range []struct {
		name, title string
		open        openCaller
	}{{"go", "Go", openInGo}, {"typescript", "TypeScript", openInTypeScript}, {"python", "Python", openInPython}} {
		add := func(name, title string, entrants []entrant, wanted ...report.Target) {
			title = fmt.Sprintf("%s on an open link, %s, from %s", title, tree, client.title)
			rows = append(rows, row{prefix + name + "-" + client.name, title, wan, c, entrants, wanted})
		}
		duel := func(next nextCall) []entrant {
			return join(race(calling(client.open, next), sow), race(calling(rsyncTurns, next), rsync))
		}
		add("turn", "A turn", duel(idleTurn), within(1, 25*time.Millisecond), faster(15, rsync))
		add("turn-edit", "A turn with an edit each way", duel(editingTurn), within(2, 40*time.Millisecond), faster(15, rsync))
		add("file", "A file read", race(calling(client.open, fileRead), sow), within(1, 10*time.Millisecond))
	}
	return rows
}

func idleTurn(*pair, []string) (call, error) { return call{Exec: []string{"true"}}, nil }

func fileRead(_ *pair, files []string) (call, error) { return call{Read: files[0]}, nil }

func editingTurn(p *pair, files []string) (call, error) {
	p.edits++
	remoteEdit := call{Exec: []string{"sh", "-c", `printf %s "$0" >>"$1"`, string(p.editedLine()), files[len(files)-1]}}
	return remoteEdit, corpus.Append(filepath.Join(p.local, files[0]), p.editedLine())
}

// calling measures the median time of a call.
func calling(open openCaller, next nextCall) work {
	return shared(func(ctx context.Context, p *pair) (report.Sample, error) {
		var seconds []float64
		_, err := p.measure(ctx, func() (report.Sample, error) {
			c, err := open(ctx, p)
			if err != nil {
				return nil, err
			}
			seconds, err = p.timeCalls(c, next)
			return report.Sample{}, errors.Join(err, c.close())
		})
		if err != nil {
			return nil, err
		}
		return report.Sample{report.Time: report.Percentile(seconds[warmCalls:], 50)}, p.check(ctx)
	})
}

func (p *pair) timeCalls(c caller, next nextCall) (seconds []float64, err error) {
	files, err := spread(p.local)
	if err != nil || len(files) == 0 {
		return nil, errors.Join(errors.New("no file to work on"), err)
	}
	for range warmCalls + timedCalls {
		time.Sleep(editPause)
		request, err := next(p, files)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		if err := c.do(request); err != nil {
			return nil, err
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	return seconds, nil
}

func rsyncTurns(ctx context.Context, p *pair) (caller, error) {
	turn := func(request call) error {
		command := "cd " + p.remote + " &&"
		for _, arg := range request.Exec {
			command += " " + quote.Shell(arg)
		}
		return runQuietly(p.command(ctx, p.tool.push+" && $RSH $HOST "+quote.Shell(command)+" && "+p.tool.pull))
	}
	return caller{do: turn, close: func() error { return nil }}, nil
}

// openInGo uses this checkout's Go API, whatever -sow names.
func openInGo(ctx context.Context, p *pair) (caller, error) {
	l, err := seeding.Open(seeding.LinkOptions{Dir: p.local, StateDir: p.state + "/local", FollowEvents: true})
	do := func(request call) error {
		if request.Read != "" {
			_, err := seeding.Read(ctx, l, request.Read, io.Discard)
			return err
		}
		ran, err := pullback.Run(ctx, l, pullback.RunOptions{ExecOptions: seeding.ExecOptions{Args: request.Exec}})
		if err == nil && ran.Exit != 0 {
			return fmt.Errorf("%q exited with %d", request.Exec, ran.Exit)
		}
		return err
	}
	return caller{do: do, close: func() error { l.Close(); return nil }}, err
}

func openInPython(ctx context.Context, p *pair) (caller, error) {
	return p.startClient(ctx, `PYTHONPATH=$root/sdk/python/src exec python3 -B "$root/bench/clients/client.py"`)
}

func openInTypeScript(ctx context.Context, p *pair) (caller, error) {
	return p.startClient(ctx, `sdk=$root/sdk/typescript; cp "$sdk/package.json" "$root/bench/clients/client.mjs" .
[ -d "$sdk/node_modules" ] || npm ci --prefix "$sdk" --ignore-scripts >&2
"$sdk/node_modules/.bin/tsc" -p "$sdk" --outDir . >&2; exec node client.mjs`)
}

// startClient runs a script that ends by starting one of the programs in bench/clients. $root is this checkout.
func (p *pair) startClient(ctx context.Context, script string) (caller, error) {
	checkout, err := filepath.Abs(".")
	if err != nil {
		return caller{}, err
	}
	cmd := p.command(ctx, "set -e; root=$(go -C "+quote.Shell(checkout)+" list -m -f {{.Dir}}); export SOW_BINARY=$SOW\n"+script)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return caller{}, err
	}
	answers := bufio.NewReader(stdout)
	do := func(request call) error {
		if err := json.NewEncoder(stdin).Encode(request); err != nil {
			return err
		}
		_, err := answers.ReadString('\n')
		return err
	}
	stop := func() error {
		if err := errors.Join(stdin.Close(), cmd.Wait()); err != nil {
			return fmt.Errorf("%w: %s", err, stderr.Bytes())
		}
		return nil
	}
	if _, err := answers.ReadString('\n'); err != nil {
		return caller{}, errors.Join(err, stop())
	}
	return caller{do: do, close: stop}, nil
}
