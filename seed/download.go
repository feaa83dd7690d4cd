package seed

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/fs/rootfs"
)

// Download is [Read] into the local file at path, which is replaced only once the content is verified.
func Download(ctx context.Context, l *Link, name, path string) (file File, err error) {
	err = replaceFile(path, func(to io.Writer) (err error) {
		file, err = Read(ctx, l, name, to)
		return err
	})
	return file, fault.Typed(err)
}

// replaceFile gives path the whole of what write produces, or leaves it as it is. A device or a pipe is written directly.
func replaceFile(path string, write func(io.Writer) error) error {
	path = settings.RealPath(path)
	temp := filepath.Join(filepath.Dir(path), ".sow-tmp-"+filepath.Base(path))
	info, err := os.Stat(path)
	direct := err == nil && !info.Mode().IsRegular()
	if direct {
		temp = path
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return fault.New(fault.Failed, "cannot_write", "cannot write "+quote.Name(path), "name a file in a directory that exists and is writable").Because(errors.Unwrap(err))
	}
	if err = write(file); err == nil && !direct {
		err = rootfs.Sync(file)
	}
	err = errors.Join(err, file.Close())
	if direct {
		return err
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	return os.Rename(temp, path)
}
