package durable

import (
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// View is [Format.Read] for a large record, without the copy. The record is valid only until use returns.
func (f Format) View(path string, use func(record []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(data) }()
	record, err := f.unpackMapped(data)
	if err != nil {
		return err
	}
	return use(record)
}

// unpackMapped reads every page of the record, so that one which the disk cannot give is an error here, and no crash later.
func (f Format) unpackMapped(data []byte) (record []byte, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = ErrDamaged
		}
	}()
	return f.Unpack(data)
}
