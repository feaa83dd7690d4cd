package rootfs

import (
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/base/bufpool"
)

// List returns the names in d, sorted.
func (d Dir) List() ([]string, error) {
	names, _, err := d.ListKinds()
	return names, err
}

// ListKinds is [Dir.List], and also returns those of the names that the system does not call regular files.
// A name that is there throughout is listed, whatever happens to the others meanwhile.
func (d Dir) ListKinds() (names, others []string, err error) {
	// A descriptor of its own keeps the read position private.
	own, err := d.OpenDir(".")
	if err != nil {
		return nil, nil, err
	}
	if runtime.GOOS == "linux" {
		names, others, err = readRecords(own)
	} else {
		names, others, err = readStream(own)
	}
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(names)
	return slices.Compact(names), others, nil
}

// readRecords lists d with the system call, which allocates least, and closes it. It is wrong for macOS,
// where x/sys reopens the directory at each call and skips a count of names: a deletion would hide another file.
func readRecords(d Dir) (names, others []string, err error) {
	const lengthAt, typeAt = unsafe.Offsetof(unix.Dirent{}.Reclen), unsafe.Offsetof(unix.Dirent{}.Type)
	defer d.Close()
	buf := bufpool.Get(64 << 10)
	defer bufpool.Put(buf)
	for {
		n, err := retry(func() (int, error) { return unix.ReadDirent(int(d), buf) })
		if err != nil || n == 0 {
			return names, others, pathError("list", ".", err)
		}
		for rest := buf[:n]; len(rest) > 0; {
			record, before := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])], len(names)
			_, _, names = unix.ParseDirent(record, -1, names)
			if record[typeAt] != unix.DT_REG {
				others = append(others, names[before:]...)
			}
			rest = rest[len(record):]
		}
	}
}

// readStream lists d through one directory stream, and closes it.
func readStream(d Dir) (names, others []string, err error) {
	file := os.NewFile(uintptr(d), ".")
	defer func() { _ = file.Close() }()
	entries, err := file.ReadDir(-1)
	for _, entry := range entries {
		names = append(names, entry.Name())
		if !entry.Type().IsRegular() {
			others = append(others, entry.Name())
		}
	}
	return names, others, err
}
