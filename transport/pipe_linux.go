package transport

import (
	"os"

	"golang.org/x/sys/unix"
)

// enlargePipe trades 1 MiB, the most that Linux grants by default, for fewer
// context switches. A refusal costs only speed.
func enlargePipe(f *os.File) {
	_, _ = unix.FcntlInt(f.Fd(), unix.F_SETPIPE_SZ, 1<<20)
}
