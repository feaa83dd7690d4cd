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
	for done := 0; done < len(p); {
		n, err := retry(func() (int, error) { return unix.Pwrite(int(f), p[done:], offset+int64(done)) })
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
	const window = 256 << 10
	pooled := bufpool.Get(window)
	defer bufpool.Put(pooled)
	if size <= window {
		_, err := f.ReadAt(pooled[:size], 0)
		return manifest.Sum(pooled[:size]), err
	}
	hasher := blake3.New()
	for offset := int64(0); offset < size; offset += window {
		buf := pooled[:min(window, size-offset)]
		if _, err := f.ReadAt(buf, offset); err != nil {
			return manifest.Hash{}, err
		}
		_, _ = hasher.Write(buf)
	}
	return manifest.Hash(hasher.Sum(nil)), nil
}
