package gitsync

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

// A pack from the host may come with its index, which the remote's git could only make by unpacking every
// object, mostly on one core. It is this mark, in place of git's own, a line with the pack's id, and then the pack
// and the index, each as its size in 8 bytes, its content, and its BLAKE3 hash. The host takes no index from the remote.
const indexedMark = "sowp"

var packSuffixes = []string{".pack", ".idx"}

// scratchWithRoom returns dir if that has room for twice the objects that git has counted, and else "".
func scratchWithRoom(dir string, counts objectCounts) string {
	if dir == "" || durable.MkdirAll(dir) != nil {
		return ""
	}
	root, err := rootfs.Open(dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	if free, err := root.Free(); err != nil || free < 2*int64(counts.sizeKiB())<<10 {
		return ""
	}
	return dir
}

// route is what decides the form of a first pack.
type route struct {
	// scratchDir is where the pack may be made, or "".
	scratchDir string
	// distant tells whether to spend time on making it smaller. It may wait for the connection, or be nil.
	distant func() bool
}

func (l *Link) route() route {
	if l.SameMachine {
		return route{scratchDir: l.ScratchDir}
	}
	return route{l.ScratchDir, l.Channel.Distant}
}

// packIndexed is [repo.pack] with the index, which git makes only for a pack on disk. If there
// is no place for that, the pack goes bare. A distant remote may get it inflated instead.
func (r *repo) packIndexed(ctx context.Context, w io.Writer, via route, input string, options ...string) error {
	if via.scratchDir == "" {
		return r.pack(ctx, w, input, options...)
	}
	trial := r.attempt()
	trial.ctx = ctx
	objects, discard := trial.scratch(via.scratchDir)
	defer discard()
	id := trial.packInto(objects, input, options)
	if !validID(id) {
		return r.pack(ctx, w, input, options...)
	}
	path := filepath.Join(objects, "pack-"+id)
	if info, err := os.Stat(path + ".pack"); err == nil && info.Size() <= maxInflatable && via.distant != nil {
		if sent, err := r.sendInflated(ctx, w, path+".pack", via.distant); sent {
			return err
		}
	}
	_, err := io.WriteString(w, indexedMark+id+"\n")
	for _, suffix := range packSuffixes {
		if err == nil {
			err = sendFile(w, path+suffix)
		}
	}
	return err
}

// packInto writes a pack and its index to a new directory, and returns its id, or "" if it would be empty.
func (r *repo) packInto(objects, input string, options []string) string {
	// Git drafts a pack among its objects, so it gets a directory of them that borrows the real ones.
	alternates := filepath.Join(objects, "info", "alternates")
	r.do(func() error { return os.MkdirAll(filepath.Dir(alternates), 0o700) })
	r.do(func() error {
		return os.WriteFile(alternates, []byte(filepath.Join(r.CommonDir, "objects")+"\n"), 0o600)
	})
	borrower := r.with("GIT_OBJECT_DIRECTORY=" + objects)
	borrower.flags = slices.Concat(r.flags, []string{
		"-c", "core.fsync=none", "-c", "pack.packSizeLimit=0", "-c", "pack.indexVersion=2", "-c", "pack.writeReverseIndex=false",
	})
	return borrower.text(input, slices.Concat(packObjects, options, []string{"--non-empty", filepath.Join(objects, "pack")})...)
}

func sendFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := binary.Write(w, binary.LittleEndian, info.Size()); err != nil {
		return err
	}
	hash, err := copyHashing(w, file, info.Size())
	if err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, hash)
}

func copyHashing(to io.Writer, from io.Reader, size int64) (manifest.Hash, error) {
	n, hash, err := rootfs.CopySum(to, io.LimitReader(from, size), 256<<10)
	if err == nil && n != size {
		err = io.ErrUnexpectedEOF
	}
	return hash, err
}

// addPack adds a pack from the host to the objects.
func (r *repo) addPack(pack io.Reader) error {
	buffered := bufio.NewReader(pack)
	switch mark, _ := buffered.Peek(len(indexedMark)); string(mark) {
	case indexedMark:
		return r.addIndexed(buffered)
	case inflatedMark:
		_, _ = buffered.Discard(len(mark))
		return r.addInflated(buffered)
	}
	return r.indexPack(buffered, "--fix-thin")
}

func (r *repo) addIndexed(buffered *bufio.Reader) error {
	line, err := buffered.ReadSlice('\n')
	id := strings.TrimSpace(string(line[len(indexedMark):]))
	if err != nil || !validID(id) {
		return errProtocol()
	}
	err = r.installPack(func(draft string) (string, error) {
		if err := receiveFile(buffered, draft+".pack"); err != nil {
			return "", err
		}
		return id, receiveFile(buffered, draft+".idx")
	})
	if err != nil {
		return err
	}
	return durable.SyncDir(r.packDir())
}

func (r *repo) packDir() string { return filepath.Join(r.CommonDir, "objects", "pack") }

// installPack has write make a pack and its index where git does not look for objects, at draft
// with their suffixes, and then moves both in under the id that it returns.
func (r *repo) installPack(write func(draft string) (id string, err error)) error {
	drafts, discard, err := scratch(r.CommonDir)
	if err != nil {
		return err
	}
	defer discard()
	if err := errors.Join(os.Mkdir(drafts, 0o700), os.MkdirAll(r.packDir(), 0o777)); err != nil {
		return err
	}
	draft := filepath.Join(drafts, "draft")
	id, err := write(draft)
	// The index goes last: git sees a pack once that is there.
	for _, suffix := range packSuffixes {
		if err == nil {
			err = os.Rename(draft+suffix, filepath.Join(r.packDir(), "pack-"+id+suffix))
		}
	}
	return err
}

// receiveFile writes what sendFile sent to a new file, verified and durably.
func receiveFile(from io.Reader, path string) (err error) {
	var size int64
	if err := binary.Read(from, binary.LittleEndian, &size); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var sent manifest.Hash
	got, err := copyHashing(&flushing{file: file}, from, size)
	if err == nil {
		err = binary.Read(from, binary.LittleEndian, &sent)
	}
	if err != nil {
		return err
	}
	if got != sent {
		return errProtocol()
	}
	return rootfs.Sync(file)
}

// flushing writes a file from its start, and has the disk keep up.
type flushing struct {
	file *os.File
	at   int64
}

func (f *flushing) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	rootfs.File(f.file.Fd()).StartFlush(f.at, int64(n))
	f.at += int64(n)
	return n, err
}
