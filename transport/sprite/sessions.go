package sprite

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// Session is a command that runs on a Sprite.
type Session struct {
	// Command is the program's name, perhaps with its arguments.
	Command string `json:"command"`
	// Active means that it has had input or output lately. A detached console has not.
	Active bool `json:"is_active"`
	TTY    bool `json:"tty"`
	// Own reports that this Client started it.
	Own bool `json:"-"`
}

// sessionID is a string in some of the service's messages, and a number in others.
type sessionID string

func (id *sessionID) UnmarshalJSON(data []byte) error {
	*id = sessionID(bytes.Trim(data, `"`))
	return nil
}

// sessionKey names a session among those of all Sprites.
type sessionKey struct {
	sprite string
	id     sessionID
}

type listedSession struct {
	Session
	ID sessionID `json:"id"`
}

// sessionList is a bare array in Fly's reference, and an object in its SDKs.
type sessionList []listedSession

func (l *sessionList) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*[]listedSession)(l))
	}
	var wrapped struct{ Sessions []listedSession }
	err := json.Unmarshal(data, &wrapped)
	*l = wrapped.Sessions
	return err
}

// Sessions lists the commands on a Sprite. It wakes the Sprite and waits until it is ready.
func (c *Client) Sessions(ctx context.Context, name string) ([]Session, error) {
	r := on(name, http.MethodGet, "/exec", "reach")
	list, err := fetch[sessionList](ctx, c, r)
	if err != nil {
		return nil, err
	}
	// The CLI does not say which session it opened. If the list has no arguments
	// either, as many active launchers are taken for ours as we have started.
	unnamed := c.cliCommands.Load()
	sessions := make([]Session, len(list))
	for i, listed := range list {
		_, announced := c.sessions.Load(sessionKey{name, listed.ID})
		listed.Own = announced || strings.Contains(listed.Command, c.tag)
		if unnamed > 0 && listed.Active && listed.Command == launcherShell {
			listed.Own = true
			unnamed--
		}
		sessions[i] = listed.Session
	}
	return sessions, nil
}
