package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sow/sow/bench/report"
)

// A work sets up one trial, measures it, and checks what it left.
type work func(ctx context.Context, t trial) (report.Sample, error)

// fresh is work on a new pair, whose local tree must stay as it is.
func fresh(run func(context.Context, *pair) (report.Sample, error)) work {
	return func(ctx context.Context, t trial) (report.Sample, error) {
		p, err := t.newPair()
		if err != nil {
			return nil, err
		}
		defer p.retire()
		return run(ctx, p)
	}
}

// shared is work on the tool's synced pair, which it must leave in sync.
func shared(run func(context.Context, *pair) (report.Sample, error)) work {
	return func(ctx context.Context, t trial) (sample report.Sample, err error) {
		p, err := t.synced(ctx)
		if err == nil {
			sample, err = run(ctx, p)
		}
		if err != nil {
			t.abandon()
		}
		return sample, err
	}
}

var seed = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	return p.timeAndCheck(ctx, p.tool.seed)
})

// seedAfterPack starts from the local state that one pack of the source left.
var seedAfterPack = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	if p.packedState == "" {
		state := filepath.Join(p.scratch, "packed")
		if err := p.prepare(ctx, "SOW_STATE_DIR="+state+" "+packBest); err != nil {
			return nil, err
		}
		p.packedState = state
	}
	if err := p.prepare(ctx, "cp -a "+p.packedState+"/. $SOW_STATE_DIR"); err != nil {
		return nil, err
	}
	return p.timeAndCheck(ctx, p.tool.seed)
})

// seedSecond keeps both ends' state from a first seed over the same link.
var seedSecond = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	if _, err := p.time(ctx, p.tool.seed); err != nil {
		return nil, err
	}
	p.remote += "2"
	return p.timeAndCheck(ctx, p.tool.seed+" --name second")
})

// part is w on a subdirectory of the source.
func part(dir string, w work) work {
	return func(ctx context.Context, t trial) (report.Sample, error) {
		t.source = filepath.Join(t.source, dir)
		return w(ctx, t)
	}
}

// A direction is the way that edits travel.
type direction string

const (
	push direction = "push"
	pull direction = "pull"
)

// ends returns the tree that is edited, the tree that follows, and the script
// that makes it.
func (p *pair) ends(d direction) (from, to, script string) {
	if d == pull {
		return p.remote, p.local, p.tool.pull
	}
	return p.local, p.remote, p.tool.push
}

// carry times the sync of one edit.
func carry(d direction, change edit) work {
	return shared(func(ctx context.Context, p *pair) (report.Sample, error) {
		from, _, script := p.ends(d)
		if err := p.edit(ctx, change, from); err != nil {
			return nil, err
		}
		return p.timeAndCheck(ctx, script)
	})
}

// onSynced times a script that changes neither tree of a synced pair.
func onSynced(script string) work {
	return shared(func(ctx context.Context, p *pair) (report.Sample, error) {
		return p.timeAndCheck(ctx, script)
	})
}

var gitStatus = shared(func(ctx context.Context, p *pair) (report.Sample, error) {
	return p.time(ctx, "git -C $LOCAL status")
})

var sshTrue = fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
	return p.time(ctx, "$RSH $HOST true")
})

// review times a script after remote edits and an untimed script. The timed one
// must leave the local tree without those edits, and verify must then succeed.
func review(untimed, timed, verify string) work {
	return shared(func(ctx context.Context, p *pair) (report.Sample, error) {
		if err := p.edit(ctx, editSpread, p.remote); err != nil {
			return nil, err
		}
		if err := p.prepare(ctx, untimed); err != nil {
			return nil, err
		}
		sample, err := p.time(ctx, timed)
		if err != nil {
			return nil, err
		}
		differences, err := p.tool.rules.Compare(p.local, p.remote)
		if err != nil {
			return nil, err
		}
		if len(differences) != spreadEdits {
			return nil, fmt.Errorf("the trees differ at %d paths, not at the %d edited", len(differences), spreadEdits)
		}
		if err := p.prepare(ctx, verify+" && "+p.tool.pull); err != nil {
			return nil, err
		}
		return sample, p.check(ctx)
	})
}

const (
	packDefault = "$SOW pack $LOCAL -o pack.tar.zst --all --quiet"
	packBest    = packDefault + " --level best"
	packWithTar = createTar + " | zstd -q -T0 >pack.tar.zst && sync pack.tar.zst"
)

// pack times a script that writes pack.tar.zst, which stock tools must extract.
func pack(script string) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		sample, err := p.time(ctx, script)
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(filepath.Join(p.dir, "pack.tar.zst"))
		if err != nil {
			return nil, err
		}
		sample[report.OutputSize] = float64(info.Size())
		if err := p.prepare(ctx, "mkdir $REMOTE && zstd -qdc pack.tar.zst | "+extractTar); err != nil {
			return nil, err
		}
		return sample, p.check(ctx)
	})
}

// separateHosts is an rsh for which each host name is a machine with its own
// state, so that targets cannot share an agent or a store.
const separateHosts = `#!/bin/sh
host=$1; shift
exec $RSH $HOST "export SOW_STATE_DIR=$STATE/$host;" "$@"
`

// fanOut times a seed to several machines or, given a change, the push after it.
func fanOut(machines int, change edit) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		if err := os.WriteFile(p.state+"/rsh", []byte(separateHosts), 0o700); err != nil {
			return nil, err
		}
		var remotes, targets []string
		for i := range machines {
			remotes = append(remotes, fmt.Sprint(p.remote, i))
			targets = append(targets, fmt.Sprintf("host%d:%s", i, remotes[i]))
		}
		script := "$SOW seed $LOCAL " + strings.Join(targets, " ") + " --all --rsh $STATE/rsh --quiet"
		if change != nil {
			if err := p.ownLocal(); err != nil {
				return nil, err
			}
			if err := p.prepare(ctx, script); err != nil {
				return nil, err
			}
			if err := p.edit(ctx, change, p.local); err != nil {
				return nil, err
			}
			script = p.tool.push + " --all-targets"
		}
		return p.timeAndCheckEach(ctx, script, remotes)
	})
}

// manyLinks times the push of one edit to directories of this machine.
func manyLinks(links int) work {
	return fresh(func(ctx context.Context, p *pair) (report.Sample, error) {
		var remotes []string
		for i := range links {
			remotes = append(remotes, fmt.Sprint(p.remote, i))
		}
		if err := p.ownLocal(); err != nil {
			return nil, err
		}
		if err := p.prepare(ctx, "$SOW seed $LOCAL "+strings.Join(remotes, " ")+" --all --quiet && echo edit >>$LOCAL/part0/00.txt"); err != nil {
			return nil, err
		}
		return p.timeAndCheckEach(ctx, p.tool.push+" --all-targets", remotes)
	})
}

// timeAndCheckEach is timeAndCheck for several remote trees.
func (p *pair) timeAndCheckEach(ctx context.Context, script string, remotes []string) (report.Sample, error) {
	sample, err := p.time(ctx, script)
	for _, p.remote = range remotes {
		if err == nil {
			err = p.check(ctx)
		}
	}
	return sample, err
}
