package agent

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// warm loads a link's baseline and hash cache before the host asks. What goes wrong recurs when it does.
func (s *server) warm(ctx context.Context, link string) {
	if !validLink(link) {
		return
	}
	id, known, _ := readIdentity(filepath.Join(linksDir(s.stateDir), link, identityFile))
	if !known {
		return
	}
	s.link, s.root = link, id.Root
	_ = s.openRoot()
	_ = s.locked(ctx, func() error { return nil })
}

func validLink(id string) bool { return id != "" && strings.Trim(id, "0123456789abcdef") == "" }

// answerForScript does what the launch script leaves to an agent that it starts before the
// client has spoken: it reads the client's first line, and answers under the token there.
func answerForScript(stream io.ReadWriter, reply string) error {
	var token, hash string
	if _, err := fmt.Fscanln(stream, &token, &hash); err != nil {
		return err
	}
	_, err := fmt.Fprintf(stream, "\n%s %s\n", token, reply)
	return err
}
