package gitsync

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sow/sow/internal/test/testenv"
)

// failEach runs an operation again and again, with its first git failing, then its second, until it gets through them all.
// The operation passes each of its steps to armed. The Memory is kept after each failure, and judge sees what that left.
func (w *world) failEach(operation func(l *Link, armed func(step func() error) error) error, judge func()) {
	w.Helper()
	dir := w.TempDir()
	calls := filepath.Join(dir, "calls")
	wrapper := fmt.Sprintf(`#!/bin/sh
if [ -n "$FAIL_AT" ]; then
	echo >>'%[1]s'
	[ $(wc -l <'%[1]s') != "$FAIL_AT" ] || { echo injected >&2; exit 3; }
fi
exec '%[2]s' "$@"
`, calls, testenv.Need(w.T, "git"))
	must(w, os.WriteFile(filepath.Join(dir, "git"), []byte(wrapper), 0o755))
	w.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for n := 1; ; n++ {
		must(w, os.WriteFile(calls, nil, 0o666))
		// The remote stores packs without answering. If that fails, a real connection ends with its error.
		var serving sync.Mutex
		var remoteErr error
		l := w.dialAgent(func(ch Channel, first []byte) error {
			serving.Lock()
			defer serving.Unlock()
			remoteErr = errors.Join(remoteErr, Serve(w.Context(), ch, w.remote, first))
			return nil
		})
		err := operation(l, func(step func() error) error {
			w.Setenv("FAIL_AT", strconv.Itoa(n))
			defer w.Setenv("FAIL_AT", "")
			return step()
		})
		serving.Lock()
		cause := errors.Join(err, remoteErr)
		serving.Unlock()
		if err == nil {
			equal(w, "several gits failed", n > 10, true)
			return
		}
		if !strings.Contains(cause.Error(), "injected") {
			w.Fatalf("the failure of git number %d was hidden by: %v", n, err)
		}
		judge()
	}
}

func TestAFailureOfAnyGitStopsAPull(t *testing.T) {
	w := serialWorld(t, project)
	w.push()
	before := w.here("git rev-parse HEAD")
	w.there("commit a 2 && echo s > s && git add s")
	w.failEach(func(l *Link, armed func(func() error) error) error {
		var p *Pull
		if err := armed(func() (err error) { p, err = l.Pull(t.Context(), PullOptions{}); return err }); err != nil {
			return err
		}
		applied := w.copyFiles(w.remote, w.local, &p.Guidance, nil, func(string, string) {})
		return armed(func() error {
			_, _ = p.Prepare(applied) // Finish must not go on after its failure
			return p.Finish()
		})
	}, func() {
		head := w.here("git rev-parse HEAD")
		equal(t, "remembered", w.memory.of("").head, head)
		equal(t, "moved without its index", head != before && w.here("git diff --cached --name-only") != "s", false)
	})
	w.inStep()
	equal(t, "more to pull", w.dial().Check().Pull, false)
}

func TestAFailureOfAnyGitStopsAPush(t *testing.T) {
	w := serialWorld(t, project)
	w.push()
	w.excluded["private"] = true
	w.here("commit private hunter2 && git rm -q --cached private && git commit -qm forget && commit a 2")
	w.failEach(func(l *Link, armed func(func() error) error) error {
		var p *Push
		if err := armed(func() (err error) { p, err = l.Push(t.Context(), PushOptions{}); return err }); err != nil {
			return err
		}
		applied := w.copyFiles(w.local, w.remote, &p.Guidance, nil, func(string, string) {})
		return armed(func() error { return p.Finish(applied) })
	}, func() {
		equal(t, "remembered", w.memory.of("").head, w.there("git rev-parse HEAD"))
	})
	w.same("git rev-parse HEAD && git ls-files --stage")
	equal(t, "leaked", strings.Contains(w.there(allObjects), "hunter2"), false)
}
