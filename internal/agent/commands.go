package agent

import (
	"context"
	"fmt"

	"github.com/sow/sow/internal/delta"
	"github.com/sow/sow/internal/wire"
)

// command handles the requests that are not part of a sync.
func (s *server) command(_ context.Context, kind wire.Kind, _ []byte) error {
	return delta.Violation(fmt.Errorf("request %d", kind))
}
