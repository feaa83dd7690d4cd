package crash

import (
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
)

func TestAMoveThatFailsIsMadeWholeNextTime(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"from/a": "a", "from/sub/b": "b"})
	w.Shell(w.Local, "mv from to")
	out, _ := w.stepThrough(w.Command("push"), func(s step) syscall.Errno {
		if s.call == unix.SYS_RENAMEAT2 {
			return syscall.EIO
		}
		return 0
	}, w.stopWatch([]string{"push"}, false))
	out.Says("input/output error")
	w.Sow(0, "push")
	w.Remote.Is(w.Local.Files())
}
