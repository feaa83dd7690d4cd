package agent

import (
	"context"
	"errors"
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
// host has spoken: it checks that the host's greeting arrives unchanged, and says so under token.
func answerForScript(stream io.ReadWriter, token string) error {
	for _, want := range []byte("\xff\r\x80.\n") {
		var got [1]byte
		if _, err := io.ReadFull(stream, got[:]); err != nil {
			return err
		}
		if got[0] != want {
			fmt.Fprintf(stream, "\n%s fail mangled\n", token)
			_, _ = io.Copy(io.Discard, stream) // Some transports lose the output of a command that ends at once.
			return errors.New("the channel changes bytes")
		}
	}
	_, err := fmt.Fprintf(stream, "\n%s ok\n", token)
	return err
}
