package rpc

import (
	"context"
	"io"

	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// OnePath names a path in the workspace.
type OnePath struct{ Path string }

func why(ctx context.Context, l *link.Link, o OnePath) (*pullback.Explanation, error) {
	return pullback.Why(ctx, l, o.Path)
}

func hash(ctx context.Context, l *link.Link, o OnePath) (seed.File, error) {
	return seed.Read(ctx, l, o.Path, nil)
}

type readOptions struct {
	OnePath
	Output io.Writer
}

func readTo(ctx context.Context, l *link.Link, o readOptions) (seed.File, error) {
	return seed.Read(ctx, l, o.Path, o.Output)
}

type writeOptions struct {
	OnePath
	Content io.Reader
	seed.WriteOptions
}

func write(ctx context.Context, l *link.Link, o writeOptions) (seed.File, error) {
	return seed.Write(ctx, l, o.Path, o.Content, o.WriteOptions)
}

type downloadOptions struct {
	OnePath
	To string
}

func download(ctx context.Context, l *link.Link, o downloadOptions) (seed.File, error) {
	return seed.Download(ctx, l, o.Path, o.To)
}

type statOptions struct {
	OnePath
	seed.StatOptions
}

func stat(ctx context.Context, l *link.Link, o statOptions) (seed.Entry, error) {
	return seed.Stat(ctx, l, o.Path, o.StatOptions)
}

func listDir(ctx context.Context, l *link.Link, o OnePath) ([]seed.Entry, error) {
	return seed.List(ctx, l, o.Path)
}

func mkdir(ctx context.Context, l *link.Link, o OnePath) (*None, error) {
	return nil, seed.Mkdir(ctx, l, o.Path)
}

type removeOptions struct {
	OnePath
	seed.RemoveOptions
}

func remove(ctx context.Context, l *link.Link, o removeOptions) (*None, error) {
	return nil, seed.Remove(ctx, l, o.Path, o.RemoveOptions)
}

type renameOptions struct {
	OnePath
	NewPath link.Path
	seed.RenameOptions
}

func rename(ctx context.Context, l *link.Link, o renameOptions) (*None, error) {
	return nil, seed.Rename(ctx, l, o.Path, string(o.NewPath), o.RenameOptions)
}
