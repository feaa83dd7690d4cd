package gitsync

import (
	"cmp"
	"context"
	"sync"

	"github.com/sow/sow/internal/base/fault"
)

// task is one piece of work with git, such as a push. It keeps its first failure, as a bufio.Writer does.
//
// From then on it starts no git, asks the remote nothing and changes no file, and each question gets the zero
// answer. So a series of steps needs no check between them, and a refusal that rests on a missing answer never
// hides the cause. What outlasts the task in another way, as a Memory does, must first see that it has not failed.
//
// It is safe for concurrent use.
type task struct {
	ctx context.Context

	mu      sync.Mutex
	failure error
}

func newTask(ctx context.Context) *task { return &task{ctx: ctx} }

// fail records err, unless that is nil or the task has failed already.
func (t *task) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failure = cmp.Or(t.failure, err)
}

// refuse fails the task with a refusal.
func (t *task) refuse(code, message, next string) {
	t.fail(fault.New(fault.Refused, code, message, next))
}

// Err returns the first failure.
func (t *task) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failure
}

func (t *task) failed() bool { return t.Err() != nil }

// do takes a step, unless the task has failed.
func (t *task) do(step func() error) {
	if !t.failed() {
		t.fail(step())
	}
}

// scratch is the function of that name, for a task. The path is of no use once that has failed.
func (t *task) scratch(dir string) (path string, remove func()) {
	path, remove, err := scratch(dir)
	t.fail(err)
	return path, remove
}
