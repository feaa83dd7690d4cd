package gitsync

import (
	"context"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/git/gitcmd"
)

// Serve answers the exchange that first begins, for the workspace at root. Failures of git go to
// the host where it awaits a reply. An error ends the conversation.
func Serve(ctx context.Context, ch Channel, root string, first []byte) error {
	data, err := readValue(func() (piece []byte, err error) {
		if piece, first = first, nil; piece == nil {
			return ch.Recv()
		}
		return piece, nil
	})
	if err != nil {
		return err
	}
	s := server{ch: ch, root: root}
	body, err := codec.DecodePrefix(data, &s.header)
	if err != nil {
		return errProtocol()
	}
	switch s.verb {
	case verbInspect:
		return answer(ctx, ch, body, s.inspect)
	case verbStore:
		return s.delivery(ctx, body)
	case verbDownload:
		return answer(ctx, ch, body, s.download)
	case verbFinish:
		return answer(ctx, ch, body, handingOver(s, s.finish))
	case verbSnapshot:
		return answer(ctx, ch, body, handingOver(s, s.snapshot))
	case verbRewind:
		return answer(ctx, ch, body, handingOver(s, s.rewind))
	case verbInventory:
		return answer(ctx, ch, body, s.inventory)
	case verbLFS:
		return s.sendLFS(ctx, body)
	case verbFetch:
		return s.fetch(ctx, body)
	}
	return errProtocol()
}

type server struct {
	header
	ch   Channel
	root string
}

type valuePointer[T any] interface {
	*T
	codec.Value
}

func answer[Q, A any, PQ valuePointer[Q], PA valuePointer[A]](ctx context.Context, ch Channel, body []byte, handle func(context.Context, Q) (A, error)) error {
	var request Q
	if codec.Decode(body, PQ(&request)) != nil {
		return errProtocol()
	}
	reply, err := handle(ctx, request)
	return sendValue(ch, PA(&reply), err)
}

// create opens the repository, making it first if need be.
func (s server) create(ctx context.Context, how creation) (*repo, error) {
	if _, ok := repoAt(s.root, s.path); !ok {
		if err := initRepo(ctx, filepath.Join(s.root, s.path), how); err != nil {
			return nil, err
		}
	}
	return openRepo(ctx, s.root, s.path)
}

// initRepo makes a repository with no hooks, whatever defaults this machine's git has.
func initRepo(ctx context.Context, top string, how creation) error {
	if err := os.MkdirAll(top, 0o777); err != nil {
		return err
	}
	args := []string{"init", "--quiet", "--template=", "--object-format=" + how.hash()}
	if how.branch != "" {
		args = append(args, "--initial-branch="+how.branch)
	}
	// Refs in files can be read without starting git.
	r := repo{Repo: gitcmd.Repo{Top: top}, env: []string{"GIT_DEFAULT_REF_FORMAT=files"}}
	if err := r.run(ctx, "", args...); err != nil {
		return err
	}
	// Tools write into these without making them.
	for _, dir := range []string{"hooks", "info"} {
		if err := os.MkdirAll(filepath.Join(top, ".git", dir), 0o777); err != nil {
			return err
		}
	}
	// An agent's `git add -A` may run while files arrive.
	return os.WriteFile(filepath.Join(top, ".git", "info", "exclude"), []byte(".sow-tmp-*\n"), 0o666)
}
