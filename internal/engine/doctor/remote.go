package doctor

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

// checkRemote goes as far as each check lets the next one be made.
func (s *side) checkRemote(ctx context.Context, l *session.Session, dryRun bool) {
	if err := l.LoadConfig(); err != nil {
		s.fail("config", err)
		return
	}
	if l.IsSprite() && !s.checkSprite(ctx, l) {
		return
	}
	output, err := run(ctx, l, probe(l.Target.Path))
	m := parseMachine(output)
	if err == nil && m["system"] == "" {
		err = fault.New(fault.Failed, "remote_garbled", "the remote did not run sow's command", "check that its login runs commands, and has sh and uname")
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
func (s *side) checkSprite(ctx context.Context, l *session.Session) bool {
	client, err := l.Sprite()
	if err != nil {
		s.fail("credentials", err)
		return false
	}
	_, err = client.Get(ctx, l.Target.Host)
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
		if l.Link.Stored() {
			status = Failed
		}
		s.add("reachability", status, "there is no Sprite "+l.Target.Host, "create it with `sow seed . sprite://"+l.Target.Host+"`")
	}
	return !missing
}

// run runs a script with no agent. A Sprite's output needs a checksum.
func run(ctx context.Context, l *session.Session, script string) ([]byte, error) {
	if l.IsSprite() {
		client, err := l.Sprite()
		if err != nil {
			return nil, err
		}
		return client.Run(ctx, l.Target.Host, script, nil)
	}
	t, err := l.Transport()
	if err != nil {
		return nil, err
	}
	return transport.Output(ctx, t, script, nil)
}

func (s *side) checkAgent(ctx context.Context, l *session.Session) {
	_, err := l.Do(ctx, session.Operation{Connect: true, ReadsOnly: true}, func(*report.Draft) error {
		_, err := l.Greet(ctx)
		return err
	})
	if err != nil {
		s.fail("agent", err)
		return
	}
	s.add("agent", OK, "it runs, and answers", "")
}
