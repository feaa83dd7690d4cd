package corpus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/bench/trees"
)

// DataFile is the only file of the corpora that Random makes, of Database and of Log.
const DataFile = "data"

const (
	pageSize      = 4096
	databasePages = 64 << 10
)

// noise returns an endless stream of incompressible bytes.
func noise(seed uint64) *rand.ChaCha8 {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return rand.NewChaCha8(key)
}

// write creates or opens a file, and its parents, and has fill write to it.
func write(path string, flags int, fill func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

// Append adds data to a file, creating it and its parents if need be.
func Append(path string, data []byte) error {
	return write(path, os.O_APPEND, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

func writeNoise(path string, size int64, seed uint64) error {
	return write(path, os.O_TRUNC, func(file *os.File) error {
		_, err := io.CopyN(file, noise(seed), size)
		return err
	})
}

// WriteRandom replaces the DataFile in dir with random bytes.
func WriteRandom(dir string, size int64, seed uint64) error {
	return writeNoise(filepath.Join(dir, DataFile), size, seed)
}

// Blob is 1 GiB of random bytes.
var Blob = &Corpus{Name: "blob", build: func(_ context.Context, dir string) error {
	return WriteRandom(dir, 1<<30, 0)
}}

// InsertScattered inserts 100 random bytes at 100 places of the DataFile in dir.
func InsertScattered(dir string, seed uint64) (err error) {
	path := filepath.Join(dir, DataFile)
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, old.Close()) }()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	source := noise(seed)
	offsets := make([]int64, 100)
	for i := range offsets {
		offsets[i] = rand.New(source).Int64N(info.Size())
	}
	slices.Sort(offsets)
	var pieces []io.Reader
	var done int64
	for _, offset := range offsets {
		pieces = append(pieces, io.LimitReader(old, offset-done), io.LimitReader(source, 100))
		done = offset
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return write(path, 0, func(file *os.File) error {
		_, err := io.Copy(file, io.MultiReader(append(pieces, old)...))
		return err
	})
}

// Media is 100 incompressible files of 1 MB on average.
var Media = &Corpus{Name: "media", build: func(_ context.Context, dir string) error {
	for i := range 100 {
		path := filepath.Join(dir, fmt.Sprintf("album%d/%03d.jpg", i/20, i))
		if err := writeNoise(path, int64(10_000+i*20_000), uint64(1<<32+i)); err != nil {
			return err
		}
	}
	return nil
}}

// records returns size bytes of text that compresses as logs and tables do.
func records(random *rand.Rand, size int) []byte {
	verbs := []string{"GET", "PUT", "POST", "DELETE"}
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "request=%016x %s /api/users/%d/orders status=%d took=%dms\n",
			random.Uint64(), verbs[random.IntN(len(verbs))], random.IntN(1e5), 200+100*random.IntN(4), random.IntN(900))
	}
	return text[:size]
}

// Database is a 256 MiB file of 4 KiB pages, laid out as SQLite's is: records
// fill each page from its end, after some free space.
var Database = &Corpus{Name: "database", build: func(_ context.Context, dir string) error {
	return writePages(dir, 0, databasePages, func(i int, _ *rand.Rand) int { return i })
}}

// RewritePages overwrites 500 scattered pages of a copy of Database in place.
func RewritePages(dir string, seed uint64) error {
	return writePages(dir, seed, 500, func(_ int, random *rand.Rand) int { return random.IntN(databasePages) })
}

func writePages(dir string, seed uint64, count int, pick func(i int, random *rand.Rand) int) error {
	random := rand.New(noise(seed))
	return write(filepath.Join(dir, DataFile), 0, func(file *os.File) error {
		for i := range count {
			free := random.IntN(pageSize / 4)
			page := append(make([]byte, free, pageSize), records(random, pageSize-free)...)
			if _, err := file.WriteAt(page, int64(pick(i, random))*pageSize); err != nil {
				return err
			}
		}
		return nil
	})
}

// Log is a 256 MiB text log.
var Log = &Corpus{Name: "log", build: func(_ context.Context, dir string) error {
	for i := range uint64(256) {
		if err := GrowLog(dir, 1<<32+i); err != nil {
			return err
		}
	}
	return nil
}}

// GrowLog appends 1 MiB to a copy of Log.
func GrowLog(dir string, seed uint64) error {
	return Append(filepath.Join(dir, DataFile), records(rand.New(noise(seed)), 1<<20))
}

// Small is 20 text files.
var Small = &Corpus{Name: "small", build: func(_ context.Context, dir string) error {
	random := rand.New(noise(0))
	for i := range 20 {
		if err := Append(filepath.Join(dir, fmt.Sprintf("part%d/%02d.txt", i/5, i)), records(random, 500+i*400)); err != nil {
			return err
		}
	}
	return nil
}}

// Million is a million distinct tiny files, a tenth of them under each of the
// directories "0" to "9".
var Million = &Corpus{Name: "million", build: func(ctx context.Context, dir string) error {
	random := rand.New(noise(0))
	for i := range 1_000_000 {
		path := filepath.Join(dir, fmt.Sprintf("%d/%02d/%d/%06d.txt", i/100_000, i/1000%100, i/100%10, i))
		if err := errors.Join(ctx.Err(), Append(path, records(random, 30+random.IntN(100)))); err != nil {
			return err
		}
	}
	return nil
}}

// Ignoring is a checkout of Go with a .gitignore in every tenth directory,
// beside build products that it ignores and untracked files that it does not.
var Ignoring = &Corpus{Name: "ignoring", Needs: []string{"go", "git"}, build: buildIgnoring}

func buildIgnoring(ctx context.Context, dir string) error {
	if err := copyGoRoot(ctx, dir); err != nil {
		return err
	}
	files, err := trees.Files(dir)
	if err != nil {
		return err
	}
	var dirs []string
	for _, file := range files {
		dirs = append(dirs, filepath.Join(dir, filepath.Dir(file)))
	}
	slices.Sort(dirs)
	var chosen []string
	for group := range slices.Chunk(slices.Compact(dirs), 10) {
		chosen = append(chosen, group[0])
		rules := "\n*.obj\n!keep.obj\n/out/\n**/cache-*/\n*.sw[a-p]\ngen/**/*.tmp\ncore.?\n"
		if err := Append(filepath.Join(group[0], ".gitignore"), []byte(rules)); err != nil {
			return err
		}
	}
	if _, err := shell(ctx, dir, commitAll, "--force"); err != nil {
		return err
	}
	for _, parent := range chosen {
		for _, name := range []string{"a.obj", "keep.obj", "out/a", "out/b/c", "cache-1/a", "a.swp", "gen/x/a.tmp", "gen/x/a.txt"} {
			if err := Append(filepath.Join(parent, name), []byte(name+" of "+parent[len(dir):])); err != nil {
				return err
			}
		}
	}
	return nil
}

// Ignored asks git which paths of a checkout it ignores.
func Ignored(ctx context.Context, dir string) (map[string]bool, error) {
	out, err := shell(ctx, dir, `git ls-files -z --others --ignored --exclude-standard --directory`)
	ignored := map[string]bool{}
	for path := range strings.SplitSeq(out, "\x00") {
		ignored[filepath.Clean(path)] = true
	}
	return ignored, err
}
