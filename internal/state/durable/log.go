package durable

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/fs/rootfs"
)

// Log is an append-only file of records. A record that a crash cut short ends
// it, and the next append overwrites that. Writers exclude each other by other means.
type Log struct {
	Format Format
	Path   string
	// Salvage reads on past damage, for records that do not depend on those before them.
	Salvage bool
	// End is the offset after the last record that was read or written.
	End int64
}

// ErrShort reports a log that ends before the place where reading was to go on.
var ErrShort = errors.New("state file is shorter than it was")

// Read returns the records from End on, and advances End. A missing file is an empty log.
func (l *Log) Read() ([][]byte, error) {
	data, err := l.tail()
	if err != nil {
		return nil, err
	}
	size := l.End + int64(len(data))
	if l.End == 0 {
		switch rest, err := l.Format.skipHeader(data); {
		case err == nil:
			data, l.End = rest, size-int64(len(rest))
		case !errors.Is(err, ErrDamaged):
			return nil, err
		case !l.Salvage:
			return nil, nil
		}
	}
	var records [][]byte
	for len(data) > 0 {
		record, rest, ok := cut(data)
		data = rest
		if ok {
			records, l.End = append(records, record), size-int64(len(rest))
		} else if !l.Salvage {
			break
		}
	}
	return records, nil
}

func (l *Log) tail() ([]byte, error) {
	var size int64
	if info, err := os.Stat(l.Path); err == nil {
		size = info.Size()
	} else if !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if size < l.End {
		return nil, ErrShort
	}
	if size == l.End {
		return nil, nil
	}
	file, err := os.Open(l.Path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, size-l.End)
	n, err := file.ReadAt(data, l.End)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

// Append writes a record at End, dropping whatever followed. With flush, it is durable on return.
func (l *Log) Append(record []byte, flush bool) error {
	file, err := create(l.Path, os.O_WRONLY)
	if err != nil {
		return err
	}
	var head []byte
	if l.End == 0 {
		head = l.Format.header()
	}
	head = append(head, frame(record)...)
	if info, statErr := file.Stat(); statErr != nil || info.Size() > l.End {
		err = file.Truncate(l.End)
	}
	if err == nil {
		_, err = file.WriteAt(head, l.End)
	}
	if err == nil {
		_, err = file.WriteAt(record, l.End+int64(len(head)))
	}
	if err == nil && flush {
		err = rootfs.Sync(file)
	}
	if err = errors.Join(err, file.Close()); err == nil && flush && l.End == 0 {
		err = SyncDir(filepath.Dir(l.Path))
	}
	if err == nil {
		l.End += int64(len(head) + len(record))
	}
	return err
}

// Size returns the bytes of the records up to End. A header that a crash left alone counts for nothing.
func (l *Log) Size() int64 { return max(l.End-int64(len(l.Format.header())), 0) }

// Clear empties the log. It keeps the file, so that the next flush has no directory to sync.
func (l *Log) Clear() error {
	if l.End == 0 {
		return nil
	}
	l.End = int64(len(l.Format.header()))
	return os.Truncate(l.Path, l.End)
}
