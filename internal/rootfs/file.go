package rootfs

import (
	"io"

	"github.com/zeebo/blake3"
	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/bufpool"
	"github.com/sow/sow/manifest"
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

// Sum hashes the first size bytes of f. It returns io.EOF if there are fewer.
func (f File) Sum(size int64) (manifest.Hash, error) {
	const window, readAheadFrom = 256 << 10, 32 << 20
	if size >= readAheadFrom {
		return f.sumReadingAhead(size)
	}
	buf := bufpool.Get(window)
	defer bufpool.Put(buf)
	if size <= window {
		_, err := f.ReadAt(buf[:size], 0)
		return manifest.Sum(buf[:size]), err
	}
	hasher := blake3.New()
	n, err := io.CopyBuffer(hasher, io.NewSectionReader(f, 0, size), buf)
	if err == nil && n < size {
		err = io.EOF
	}
	return manifest.Hash(hasher.Sum(nil)), err
}

// sumReadingAhead reads on one core while it hashes on another.
func (f File) sumReadingAhead(size int64) (manifest.Hash, error) {
	const window = 2 << 20
	var err error
	windows := make(chan []byte, 2)
	go func() {
		defer close(windows)
		for at := int64(0); at < size && err == nil; at += window {
			buf := bufpool.Get(int(min(window, size-at)))
			_, err = f.ReadAt(buf, at)
			windows <- buf
		}
	}()
	hasher := blake3.New()
	for buf := range windows {
		_, _ = hasher.Write(buf)
		bufpool.Put(buf)
	}
	return manifest.Hash(hasher.Sum(nil)), err
}
