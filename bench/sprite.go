package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"time"

	"github.com/sow/sow/bench/corpus"
	"github.com/sow/sow/bench/relay"
	"github.com/sow/sow/bench/report"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

const (
	spriteName      = "bench"
	spriteWorkspace = "workspace"
)

var (
	sowSprite = newSow("sow", "$SOW seed $LOCAL sprite://"+spriteName+" --all --quiet")
	tarExec   = &tool{name: "tar-exec", family: "tar", needs: []string{"tar"}}
)

func spriteRows() []row {
	return []row{
		{
			"sprite-seed", "Seed go to a simulated Sprite", wan, corpus.Go,
			join(race(onSprite(seedSprite), sowSprite), race(onSprite(tarThroughExec), tarExec)), targets(faster(3, tarExec)),
		},
		{"sprite-pull-8mb", "Pull 8 MB from a Sprite that drops output", wan, corpus.Small, race(onSprite(pullRandom(8e6)), sowSprite), nil},
		{"sprite-pull-1gb", "Pull 1 GB from a Sprite that drops output", wan, corpus.Small, race(onSprite(pullRandom(1e9)), sowSprite), nil},
	}
}

// A simulator is a Sprites service behind a relay of its own.
type simulator struct {
	*spritesim.Server
	// env leads a client to the relay.
	env map[string]string
}

type spriteWork func(context.Context, *pair, simulator) (report.Sample, error)

// onSprite is work on a new simulator, in which no Sprite exists yet.
func onSprite(run spriteWork) work {
	return fresh(func(ctx context.Context, p *pair) (_ report.Sample, err error) {
		server, err := spritesim.Start(spritesim.Options{Dir: p.dir + "/sprites"})
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, server.Close()) }()
		address, err := url.Parse(server.URL)
		if err != nil {
			return nil, err
		}
		if p.network, err = relay.Start(address.Host); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, p.network.Close()) }()
		sim := simulator{server, map[string]string{
			"SPRITES_API_URL": fmt.Sprintf("http://127.0.0.1:%d", p.network.Port()),
			"SPRITES_TOKEN":   server.Token,
		}}
		for name, value := range sim.env {
			p.env = append(p.env, name+"="+value)
		}
		p.remote = path.Join(server.Home(spriteName), spriteWorkspace)
		return run(ctx, p, sim)
	})
}

func seedSprite(ctx context.Context, p *pair, _ simulator) (report.Sample, error) {
	return p.timeAndCheck(ctx, p.tool.seed)
}

// tarThroughExec creates the Sprite and streams a plain tar to one command in
// it, as sandbox plugins do.
func tarThroughExec(ctx context.Context, p *pair, sim simulator) (report.Sample, error) {
	client, err := sprite.New(sprite.Options{Getenv: func(name string) string { return sim.env[name] }})
	if err != nil {
		return nil, err
	}
	sample, err := p.measure(ctx, func() (report.Sample, error) {
		start := time.Now()
		if _, err := client.Create(ctx, sprite.Spec{Name: spriteName}); err != nil {
			return nil, err
		}
		cmd := p.command(ctx, createTar)
		archive, err := cmd.StdoutPipe()
		if err != nil {
			return nil, err
		}
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		script := "REMOTE=" + path.Join(sprite.Home, spriteWorkspace) + "; mkdir $REMOTE && " + extractTar + " && sync -f $REMOTE"
		_, err = transport.Output(ctx, client.Transport(spriteName), script, archive)
		elapsed := time.Since(start)
		_ = archive.Close() // Unblocks a tar whose reader failed.
		return report.Sample{report.Time: elapsed.Seconds()}, errors.Join(err, cmd.Wait())
	})
	if err != nil {
		return nil, err
	}
	return sample, p.check(ctx)
}

// pullRandom times the pull of a new, incompressible file, with the reported
// loss of output switched on.
func pullRandom(size int64) spriteWork {
	return func(ctx context.Context, p *pair, sim simulator) (report.Sample, error) {
		if err := p.ownLocal(); err != nil {
			return nil, err
		}
		if err := p.prepare(ctx, p.tool.seed); err != nil {
			return nil, err
		}
		if err := corpus.WriteRandom(p.remote, size, 1); err != nil {
			return nil, err
		}
		sim.SetFaults(spritesim.StdoutLoss)
		return p.timeAndCheck(ctx, p.tool.pull)
	}
}
