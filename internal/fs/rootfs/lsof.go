package rootfs

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// OpenFiles tells whether files are open for writing, also where [File.Writers] cannot, as on
// macOS. There it runs lsof, once, so it serves one operation. The zero value is ready for use.
type OpenFiles struct {
	listing sync.Once
	written map[fileID]bool
}

type fileID struct{ device, inode uint64 }

// BeingWritten reports whether a program is known to have f open for writing. f must be open only for reading.
func (o *OpenFiles) BeingWritten(f File) bool {
	if writers := f.Writers(); writers != UnknownWriters {
		return writers == SomeWriters
	}
	o.listing.Do(func() { o.written = listWritten() })
	var st unix.Stat_t
	return unix.Fstat(int(f), &st) == nil && o.written[fileID{uint64(st.Dev), st.Ino}] //nolint:unconvert // Its type differs by system.
}

func listWritten() map[fileID]bool {
	// lsof can hang on a network disk that has gone.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	// It fails if it cannot see every process, and still lists the others.
	out, _ := exec.CommandContext(ctx, "lsof", "-nPw", "-FaDi").Output()
	written := map[fileID]bool{}
	var access string
	var id fileID
	// Each file has a line for each field, in this order, which starts with the field's letter.
	for line := range strings.Lines(string(out)) {
		switch value := strings.TrimSpace(line[1:]); line[0] {
		case 'a':
			access = value
		case 'D':
			id.device, _ = strconv.ParseUint(value, 0, 64)
		case 'i':
			id.inode, _ = strconv.ParseUint(value, 10, 64)
			written[id] = written[id] || access == "w" || access == "u"
		}
	}
	return written
}
