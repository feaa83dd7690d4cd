package rpc

import (
	"context"
	"io"

	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// This file gives the shape of a method to the functions of the Go API that have another.

// Hello has the server's versions.
type Hello struct {
	// Protocol changes when a method or a field goes, or changes its meaning.
	Protocol int
	// Version is that of sow.
	Version string
}

func (s *server) hello(context.Context, None) (Hello, error) {
	return Hello{Protocol: Protocol, Version: s.version}, nil
}

func withNoOptions[R any](f func(context.Context, *link.Link) (R, error)) func(context.Context, *link.Link, None) (R, error) {
	return func(ctx context.Context, l *link.Link, _ None) (R, error) { return f(ctx, l) }
}

func pullBranch(ctx context.Context, l *link.Link, o struct{ Branch string }) (*pullback.Review, error) {
	return pullback.PullBranch(ctx, l, o.Branch)
}

func log(_ context.Context, l *link.Link, _ None) ([]pullback.Operation, error) {
	return pullback.Log(l)
}

type packOptions struct {
	Output io.Writer
	seed.PackOptions
}

func pack(ctx context.Context, l *link.Link, o packOptions) (*link.Result, error) {
	return seed.Pack(ctx, l, o.Output, o.PackOptions)
}
