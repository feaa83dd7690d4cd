package install

import "context"

// Require fails unless there is an agent for platform, which it builds if it must.
func (f Finder) Require(ctx context.Context, platform string) error {
	_, err := f.find(ctx, platform)
	return err
}
