// Package wait sleeps for as long as a context lets it.
package wait

import (
	"context"
	"time"
)

// Sleep returns after d, or with its cause if ctx ends first. It does not wait if d is not positive.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
