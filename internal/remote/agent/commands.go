package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
)

// command handles the requests that are not part of a sync.
func (s *server) command(ctx context.Context, kind wire.Kind, body []byte) error {
	switch kind {
	case protocol.KindExec:
		return decoded(ctx, body, s.exec)
	case protocol.KindRead:
		return decoded(ctx, body, s.read)
	case protocol.KindWrite:
		return decoded(ctx, body, s.write)
	case protocol.KindStat:
		return decoded(ctx, body, s.stat)
	case protocol.KindList:
		return decoded(ctx, body, s.list)
	case protocol.KindMkdir:
		return decoded(ctx, body, s.mkdir)
	case protocol.KindRemove:
		return decoded(ctx, body, s.remove)
	case protocol.KindRename:
		return decoded(ctx, body, s.rename)
	case protocol.KindSecrets:
		return decoded(ctx, body, s.secrets)
	}
	return delta.Violation(fmt.Errorf("request %d", kind))
}

// locate makes absolute a path that is so already, or starts with ~/, or is relative to the root.
func (s *server) locate(path string) (string, error) {
	if anchored(path) {
		return fromHome(path)
	}
	if s.workspace == nil {
		return "", fault.New(fault.Refused, "remote_missing", "the workspace "+quote.Name(s.root)+" is missing", "copy it again with `sow seed . TARGET`")
	}
	return filepath.Join(s.root, path), nil
}

// anchored reports whether a path does not start at the root.
func anchored(path string) bool {
	return filepath.IsAbs(path) || path == "~" || strings.HasPrefix(path, "~/")
}
