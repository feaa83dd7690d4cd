package corpus

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Self is a clone of the repository that the benchmark is run in.
var Self = &Corpus{Name: "sow-checkout", Needs: []string{"git"}, build: func(ctx context.Context, dir string) error {
	_, err := shell(ctx, "", `git clone -q --no-local "$(git rev-parse --show-toplevel)" "$1"`, dir)
	return err
}}

// Churn is a checkout of 2,500 commits to some 500 files of real source code. As in most projects,
// a few files take most edits, most commits are small, files keep being added, and releases are tagged.
var Churn = &Corpus{Name: "churn", Needs: []string{"go", "git"}, build: buildChurn}

type sourceFile struct {
	path  string
	lines []string
}

func buildChurn(ctx context.Context, dir string) error {
	const commits, perRelease = 2500, 150
	files, err := goSources(ctx)
	if err != nil {
		return err
	}
	random := rand.New(noise(1))
	random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
	// Edits bring text that the project does not have yet.
	files, donors := files[:len(files)/2], files[len(files)/2:]
	popular, extent := rand.NewZipf(random, 1.1, 8, uint64(len(files)-1)), rand.NewZipf(random, 1.6, 3, 200)
	var stream bytes.Buffer
	write := func(f sourceFile) {
		content := strings.Join(f.lines, "")
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", f.path, len(content), content)
	}
	added := 0
	for n := 1; n <= commits; n++ {
		fmt.Fprintf(&stream, "commit refs/heads/main\nmark :%d\ncommitter bench <bench@localhost> %d +0000\ndata <<END\nChange %d\nEND\n", n, 1_600_000_000+n*40_000, n)
		for ; added < len(files)*(commits+4*n)/(5*commits); added++ {
			write(files[added])
		}
		for range 1 + extent.Uint64()/2 {
			f, donor := &files[int(popular.Uint64())%added], donors[random.IntN(len(donors))].lines
			at, from := random.IntN(len(f.lines)+1), random.IntN(len(donor))
			removed, inserted := int(extent.Uint64()), 1+int(extent.Uint64())
			f.lines = slices.Replace(f.lines, at, min(at+removed, len(f.lines)), donor[from:min(from+inserted, len(donor))]...)
			write(*f)
		}
		if n%perRelease == 0 {
			fmt.Fprintf(&stream, "reset refs/tags/v0.%d\nfrom :%d\n", n/perRelease, n)
		}
	}
	if err := Append(filepath.Join(dir, "history"), stream.Bytes()); err != nil {
		return err
	}
	_, err = shell(ctx, dir, `git init -q -b main && git fast-import --quiet <history && rm history && git repack -adfq && git reset -q --hard`)
	return err
}

// goSources returns about 1,000 files of Go's library.
func goSources(ctx context.Context) (files []sourceFile, err error) {
	listed, err := shell(ctx, "", `cd "$(go env GOROOT)/src" && pwd && find net go encoding text os -type f -name '*.go' -size -40k -size +0 | LC_ALL=C sort`)
	if err != nil {
		return nil, err
	}
	root, paths, _ := strings.Cut(listed, "\n")
	for path := range strings.FieldsSeq(paths) {
		content, err := os.ReadFile(filepath.Join(root, path))
		if err != nil {
			return nil, err
		}
		files = append(files, sourceFile{path, slices.Collect(strings.Lines(string(content)))})
	}
	return files, nil
}
