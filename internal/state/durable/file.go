// Package durable stores state so that a crash leaves it old or new, and damage is noticed.
//
// A file is a header, which names its format and version, and then records,
// each with a length and a checksum. It is either replaced whole or appended to.
package durable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/rootfs"
)

// ErrDamaged reports a file that is cut short, altered or of another format.
var ErrDamaged = errors.New("damaged state file")

// Format identifies a kind of file, and the version that this release writes.
type Format struct {
	Name    string
	Version uint8
}

// A record's frame is its length, a checksum of that, and a checksum of the record.
const frameSize = 12

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header is "sow NAME\n", the version, and its complement, so that damage does not read as a newer version.
func (f Format) header() []byte {
	return append([]byte("sow "+f.Name+"\n"), f.Version, ^f.Version)
}

func (f Format) skipHeader(data []byte) ([]byte, error) {
	header := f.header()
	at := len(header) - 2
	if len(data) < len(header) || !bytes.HasPrefix(data, header[:at]) || data[at] != ^data[at+1] {
		return nil, ErrDamaged
	}
	if data[at] > f.Version {
		return nil, fault.TooNew("sow's "+f.Name+" file", uint64(data[at]), uint64(f.Version))
	}
	return data[len(header):], nil
}

func frame(record []byte) []byte {
	head := binary.LittleEndian.AppendUint32(nil, uint32(len(record)))
	head = binary.LittleEndian.AppendUint32(head, lengthSum(head))
	return binary.LittleEndian.AppendUint32(head, crc32.Checksum(record, castagnoli))
}

// lengthSum lets a reader find the next frame after damage. It is salted, so that no run of equal bytes passes.
func lengthSum(frame []byte) uint32 { return crc32.Update(1, castagnoli, frame[:4]) }

// cut splits the first record off data. If that is damaged, rest is where the next might start.
func cut(data []byte) (record, rest []byte, ok bool) {
	if len(data) < frameSize {
		return nil, nil, false
	}
	if binary.LittleEndian.Uint32(data[4:]) != lengthSum(data) {
		return nil, data[1:], false
	}
	length := binary.LittleEndian.Uint32(data)
	if uint64(length) > uint64(len(data)-frameSize) {
		return nil, nil, false
	}
	record, rest = data[frameSize:][:length], data[frameSize:][length:]
	return record, rest, binary.LittleEndian.Uint32(data[8:]) == crc32.Checksum(record, castagnoli)
}

// Pack returns the bytes of a file that holds one record.
func (f Format) Pack(record []byte) []byte {
	return append(append(f.header(), frame(record)...), record...)
}

// Unpack returns the first record in the bytes of a file.
func (f Format) Unpack(data []byte) ([]byte, error) {
	data, err := f.skipHeader(data)
	if err != nil {
		return nil, err
	}
	record, _, ok := cut(data)
	if !ok {
		return nil, ErrDamaged
	}
	return record, nil
}

// Read returns the record of the file at path.
func (f Format) Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return f.Unpack(data)
}

// ReadHead returns the first record of the file at path, which must be a short one, and reads no further.
func (f Format) ReadHead(path string) ([]byte, error) {
	data, err := rootfs.ReadStart(path, 0, 256)
	if err != nil {
		return nil, err
	}
	return f.Unpack(data)
}

// Write replaces the file at path, durably.
func (f Format) Write(path string, records ...[]byte) error { return f.replace(path, true, records) }

// WriteCache replaces a file that can be rebuilt, and so need not wait for the disk.
func (f Format) WriteCache(path string, records ...[]byte) error {
	return f.replace(path, false, records)
}

// replace writes under one fixed temporary name, so that kills leave no pile of them.
// Writers that race can spoil a file, which is harmless for a cache: all others hold a lock.
func (f Format) replace(path string, flush bool, records [][]byte) error {
	parts := [][]byte{f.header()}
	for _, record := range records {
		parts = append(parts, frame(record), record)
	}
	temp := path + ".new"
	file, err := create(temp, os.O_WRONLY|os.O_TRUNC)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err == nil {
			_, err = file.Write(part)
		}
	}
	if err == nil && flush {
		err = rootfs.Sync(file)
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	if flush {
		return SyncDir(filepath.Dir(path))
	}
	return nil
}

func create(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, flags|os.O_CREATE, 0o600)
	if !errors.Is(err, os.ErrNotExist) {
		return file, err
	}
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flags|os.O_CREATE, 0o600)
}

// MkdirAll durably makes a private directory and its parents.
func MkdirAll(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a directory durable.
func SyncDir(path string) error {
	dir, err := rootfs.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
