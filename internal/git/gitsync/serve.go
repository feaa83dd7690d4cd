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
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := server{task: newTask(ctx), ch: ch, root: root}
	if s.body, err = codec.DecodePrefix(data, &s.header); err != nil {
		return errProtocol()
	}
	switch s.verb {
	case verbInspect:
		return answer(s, s.inspect)
	case verbStore:
		return handle(s, s.delivery)
	case verbDownload:
		return answer(s, s.download)
	case verbFinish:
		return answer(s, s.finish)
	case verbSnapshot:
		return answer(s, s.snapshot)
	case verbRewind:
		return answer(s, s.rewind)
	case verbUnmark:
		return answer(s, s.unmark)
	case verbInventory:
		return answer(s, s.inventory)
	case verbLFS:
		return handle(s, func(wanted lfsPointers) error { return s.open().sendLFS(ch, wanted) })
	case verbGiveLFS:
		return handle(s, s.takeLFS)
	case verbFetch:
		return handle(s, s.fetch)
	}
	return errProtocol()
}

// server serves one exchange.
type server struct {
	*task
	header
	body []byte
	ch   Channel
	root string
}

type valuePointer[T any] interface {
	*T
	codec.Value
}

// handle decodes the request for a handler that does its own talking.
func handle[Q any, PQ valuePointer[Q]](s server, handler func(Q) error) error {
	var request Q
	if codec.Decode(s.body, PQ(&request)) != nil {
		return errProtocol()
	}
	return handler(request)
}

// answer sends what handler returns for the request, or else the task's failure.
func answer[Q, A any, PQ valuePointer[Q], PA valuePointer[A]](s server, handler func(Q) A) error {
	return handle[Q, PQ](s, func(request Q) error {
		reply := handler(request)
		return sendValue(s.ch, PA(&reply), s.Err())
	})
}

func (s server) open() *repo { return s.openRepo(s.root, s.path) }

// create opens the repository, making it first if need be.
func (s server) create(how creation) *repo {
	if _, ok := repoAt(s.root, s.path); !ok {
		s.fail(initRepo(s.ctx, filepath.Join(s.root, s.path), how))
	}
	return s.open()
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
	r := repo{task: newTask(ctx), Repo: gitcmd.Repo{Top: top}, env: []string{"GIT_DEFAULT_REF_FORMAT=files"}}
	if _, err := r.try("", args...); err != nil {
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
