package rootfs

import (
	"io"
	"os"
	"syscall"
)

// ReadStart returns up to limit bytes of the file at path, which it opens with any more flags.
// It does not wait for the writer of a FIFO, who may never come.
func ReadStart(path string, flags int, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|flags, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}
