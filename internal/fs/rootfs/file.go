package rootfs

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// File is an open file. Its errors name no path: callers add the one they know.
type File int

// NoFile is the File that comes with an error.
const NoFile File = -1

// Close releases a file that was written, whose last error may show only now.
func (f File) Close() error { return unix.Close(int(f)) }

// Discard releases a file that was only read, or is being given up.
func (f File) Discard() { _ = f.Close() }

// Stat describes f.
func (f File) Stat() (Info, error) {
	var st unix.Stat_t
	_, err := retry(func() (int, error) { return 0, unix.Fstat(int(f), &st) })
	return infoOf(&st), err
}

// ReadAt implements [io.ReaderAt].
func (f File) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		n, err := retry(func() (int, error) { return unix.Pread(int(f), p[done:], offset+int64(done)) })
		if err != nil {
			return done, err
		}
		if n == 0 {
			return done, io.EOF
		}
		done += n
	}
	return len(p), nil
}

// WriteAt implements [io.WriterAt].
func (f File) WriteAt(p []byte, offset int64) (int, error) {
	// Linux caches a longer write in larger pages, which memory that was just freed can seldom supply.
	const most = 256 << 10
	for done := 0; done < len(p); {
		n, err := retry(func() (int, error) { return unix.Pwrite(int(f), p[done:min(done+most, len(p))], offset+int64(done)) })
		if err != nil {
			return done, err
		}
		done += n
	}
	return len(p), nil
}

// Truncate sets the length of f.
func (f File) Truncate(size int64) error { return unix.Ftruncate(int(f), size) }

// Chmod sets the permissions of f.
func (f File) Chmod(perm uint16) error { return unix.Fchmod(int(f), uint32(perm)) }

// Sync makes f durable. A filesystem that has no such call offers nothing more than the write did.
func (f File) Sync() error {
	if _, err := retry(func() (int, error) { return 0, fullSync(int(f)) }); !Refused(err) {
		return err
	}
	return nil
}

// Sync is [File.Sync] for a file of package os.
func Sync(file *os.File) error { return pathError("flush", file.Name(), File(file.Fd()).Sync()) }

// Writers says whether any process has a file open, or mapped, for writing.
type Writers uint8

// The answers.
const (
	UnknownWriters Writers = iota
	NoWriters
	SomeWriters
)
