package registry

import (
	"bytes"
	"errors"
	"io/fs"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/durable"
)

// record is the encoding of a value as its file has it.
type record []byte

// loadOptional fills v from a file. One that is missing or damaged leaves v as it is.
func (r *record) loadOptional(format durable.Format, path string, v codec.Value) error {
	data, err := format.Read(path)
	if err == nil {
		err = codec.Decode(data, v)
	}
	*r = codec.Append(nil, v)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, durable.ErrDamaged) {
		return nil
	}
	return err
}

// save writes v, if it has changed.
func (r *record) save(write func(path string, records ...[]byte) error, path string, v codec.Value) error {
	data := codec.Append(nil, v)
	if bytes.Equal(data, *r) {
		return nil
	}
	err := write(path, data)
	if err == nil {
		*r = data
	}
	return err
}
