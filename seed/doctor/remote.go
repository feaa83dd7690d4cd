package doctor

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

// checkRemote goes as far as each check lets the next one be made.
func (s *side) checkRemote(ctx context.Context, l *session.Session, dryRun bool) {
	now, err := l.Load()
	if err != nil {
		s.fail("config", err)
		return
	}
	remote := sprites.RemoteOf(l, now)
	if remote != nil && !s.checkSprite(ctx, remote, now.Link.Stored()) {
		return
	}
	output, err := run(ctx, l, now, probe(now.Target.Path))
	m := parseMachine(output)
	if err == nil && m["system"] == "" {
		err = fault.New(fault.Failed, "remote_garbled", "the remote did not run sow's command",
			"check that its login runs commands, and has sh and uname")
	}
	if err != nil {
		s.fail("reachability", err)
		return
	}
	s.add("reachability", OK, m["system"], "")
	if !dryRun {
		s.checkAgent(ctx, l)
	}
	s.checkMachine(m)
}

// checkSprite asks the control plane, and reports whether the Sprite is there.
func (s *side) checkSprite(ctx context.Context, remote *sprites.Remote, linked bool) bool {
	client, err := remote.Client()
	if err != nil {
		s.fail("credentials", err)
		return false
	}
	_, err = client.Get(ctx, remote.Name)
	missing := fault.Is(err, sprite.CodeNotFound)
	switch {
	case fault.Is(err, sprite.CodeUnauthorized), fault.Is(err, sprite.CodeCLI):
		s.fail("credentials", err)
		return false
	case err != nil && !missing:
		s.fail("reachability", err)
		return false
	case client.CLI() != "":
		s.add("credentials", OK, "the login of "+client.CLI()+" is accepted", "")
	default:
		s.add("credentials", OK, "the token is accepted", "")
	}
	if missing {
		status := Warning
		if linked {
			status = Failed
		}
		s.add("reachability", status, "there is no Sprite "+remote.Name, "create it with `sow seed . sprite://"+remote.Name+"`")
	}
	return !missing
}

// run runs a script with no agent. A Sprite's output needs a checksum.
func run(ctx context.Context, l *session.Session, now session.Snapshot, script string) ([]byte, error) {
	if remote := sprites.RemoteOf(l, now); remote != nil {
		client, err := remote.Client()
		if err != nil {
			return nil, err
		}
		return client.Run(ctx, now.Target.Host, script, nil)
	}
	t, err := l.Transport(now)
	if err != nil {
		return nil, err
	}
	return transport.Output(ctx, t, script, nil)
}

func (s *side) checkAgent(ctx context.Context, l *session.Session) {
	_, err := l.Do(ctx, session.Mode{Connect: true}, func(ctx context.Context, op *session.Operation) error {
		_, err := op.Remote.Greet(ctx)
		return err
	})
	if err != nil {
		s.fail("agent", err)
		return
	}
	s.add("agent", OK, "it runs, and answers", "")
}
