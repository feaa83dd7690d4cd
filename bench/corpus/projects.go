package corpus

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/bench/trees"
)

// Go is a copy of GOROOT.
var Go = &Corpus{Name: "go", Needs: []string{"go"}, build: copyGoRoot}

func copyGoRoot(ctx context.Context, dir string) error {
	root, err := shell(ctx, "", `cd "$(go env GOROOT)" && pwd -P`)
	if err != nil {
		return err
	}
	return trees.Copy(strings.TrimSpace(root), dir)
}

const commitAll = `git init -q -b main && git add -A "$@" &&
git -c user.name=bench -c user.email=bench@localhost -c gc.auto=0 -c maintenance.auto=false commit -qm Import && git gc -q`

// GoCheckout is Go as a repository with one packed commit.
var GoCheckout = &Corpus{Name: "go-checkout", Needs: []string{"go", "git"}, build: func(ctx context.Context, dir string) error {
	if err := copyGoRoot(ctx, dir); err != nil {
		return err
	}
	_, err := shell(ctx, dir, commitAll, "--force")
	return err
}}

// Web is an install of Next.js, Jest and ESLint.
var Web = &Corpus{Name: "web", Needs: []string{"npm"}, build: func(ctx context.Context, dir string) error {
	_, err := shell(ctx, "", `mkdir "$1" && cd "$1" && echo '{"name":"web","private":true}' >package.json &&
npm install --ignore-scripts --no-audit --no-fund next@14 react@18 react-dom@18 jest@29 eslint@8 eslint-config-next@14 typescript@5`, dir)
	return err
}}

// Linux holds two releases of Debian's linux-source-6.1: the older whole in
// "old", and in "before" and "after" only the paths at which they differ.
var Linux = &Corpus{Name: "linux", Needs: []string{"apt-get", "dpkg-deb", "xz"}, build: buildLinux}

var preferredReleases = []string{"6.1.170-3", "6.1.176-1"}

func buildLinux(ctx context.Context, dir string) error {
	offered, err := shell(ctx, "", `apt-cache madison linux-source-6.1 | cut -d'|' -f2 | sort -uV`)
	if err != nil {
		return err
	}
	releases := strings.Fields(offered)
	if slices.Contains(releases, preferredReleases[0]) && slices.Contains(releases, preferredReleases[1]) {
		releases = preferredReleases
	}
	if len(releases) < 2 {
		return errors.New("apt offers fewer than two releases of linux-source-6.1: run apt-get update on Debian 12")
	}
	older, newer := filepath.Join(dir, "old"), filepath.Join(dir, "new")
	for i, tree := range []string{older, newer} {
		_, err := shell(ctx, "", `mkdir -p "$1" && cd "$1/.." && apt-get -qq download "linux-source-6.1=$2"
dpkg-deb --fsys-tarfile ./*.deb | tar -xO ./usr/src/linux-source-6.1.tar.xz | tar -xJ --no-same-owner --strip-components=1 -C "$1"
rm ./*.deb`, tree, releases[i])
		if err != nil {
			return err
		}
	}
	differences, err := trees.Rules{}.Compare(older, newer)
	if err != nil {
		return err
	}
	var paths []string
	for _, d := range differences {
		paths = append(paths, d.Path)
	}
	return errors.Join(
		replacePaths(older, filepath.Join(dir, "before"), paths),
		replacePaths(newer, filepath.Join(dir, "after"), paths),
		os.WriteFile(filepath.Join(dir, "paths"), []byte(strings.Join(paths, "\n")), 0o644),
		trees.Remove(newer),
	)
}

// SwitchRelease turns tree, a copy of the Linux corpus in dir, into the release
// "before" or "after", touching only the paths that differ.
func SwitchRelease(dir, release, tree string) error {
	paths, err := os.ReadFile(filepath.Join(dir, "paths"))
	if err != nil {
		return err
	}
	return replacePaths(filepath.Join(dir, release), tree, strings.Split(string(paths), "\n"))
}

// replacePaths makes each path in dst what it is in src, absent included.
func replacePaths(src, dst string, paths []string) error {
	for _, path := range paths {
		from, to := filepath.Join(src, path), filepath.Join(dst, path)
		if err := errors.Join(os.RemoveAll(to), os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
			return err
		}
		info, err := os.Lstat(from)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err == nil && info.IsDir():
			err = trees.Copy(from, to)
		case err == nil:
			err = trees.CopyEntry(from, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CopyOf is a copy of any directory, so that the original is only ever read.
func CopyOf(original string) *Corpus {
	return &Corpus{Name: "dir", build: func(_ context.Context, dir string) error {
		return trees.Copy(original, dir)
	}}
}
