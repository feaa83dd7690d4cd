package random

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

const secretFile, secret = ".env", "dummy-secret-of-the-random-test"

// tags has each tag that must survive, with the side that wrote it.
type tags map[string]*side

var (
	tagPattern = regexp.MustCompile(`tag-\d+;`)
	tagsMade   atomic.Int64
)

func (s *side) newTag() string { return fmt.Sprintf("tag-%d;", tagsMade.Add(1)) }

// release drops the tags in text that by wrote: their own writer has removed them.
func (t tags) release(by *side, text string) {
	for _, tag := range tagPattern.FindAllString(text, -1) {
		if t[tag] == by {
			delete(t, tag)
		}
	}
}

// removing does something that may remove tags from the side's tree.
func (s *side) removing(do func()) {
	before := s.text()
	do()
	after := s.text()
	for _, tag := range tagPattern.FindAllString(before, -1) {
		if !strings.Contains(after, tag) {
			s.tags.release(s, tag)
		}
	}
}

// readFiles returns the content of each file below root, but for those in the named directories.
func readFiles(root string, except ...string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && slices.Contains(except, entry.Name()) {
			return fs.SkipDir
		}
		if content, err := os.ReadFile(path); err == nil {
			files[strings.TrimPrefix(path, root+"/")] = string(content)
		}
		return nil
	})
	return files
}

// files returns the working files. The secret is meant to be on one side only.
func (s *side) files() map[string]string {
	files := readFiles(s.root, ".git", ".sow")
	delete(files, secretFile)
	return files
}

func joined(files map[string]string) string {
	return strings.Join(slices.Collect(maps.Values(files)), "\n")
}

func (s *side) text() string { return joined(s.files()) }

// inGit returns all that a ref, a stash, the reflog or the index leads to.
func (s *side) inGit() string {
	objects, _ := s.git("rev-list", "--objects", "--no-object-names", "--all", "--reflog", "--indexed-objects")
	cmd := exec.Command("git", "cat-file", "--batch")
	cmd.Dir, cmd.Stdin = s.root, strings.NewReader(objects)
	out, _ := cmd.Output()
	return string(out)
}

func (w *world) checkSecrets() {
	for _, r := range w.remotes {
		objects, ok := r.git("cat-file", "--batch-all-objects", "--batch")
		if !ok {
			w.Fatalf("git cannot read the objects of %s", r.name)
		}
		if strings.Contains(objects+joined(readFiles(r.root, "objects"))+joined(readFiles(r.root+"-state")), secret) {
			w.Fatalf("the secret is on %s", r.name)
		}
	}
}

// checkTags looks for each tag in the trees, then in git, and then in what `sow restore` brings back.
func (w *world) checkTags() {
	lost := maps.Clone(w.tags)
	found := func(text string) {
		maps.DeleteFunc(lost, func(tag string, _ *side) bool { return strings.Contains(text, tag) })
	}
	sides := append([]*side{w.local}, w.remotes...)
	for _, read := range []func(*side) string{(*side).text, (*side).inGit, (*side).restorable} {
		for _, s := range sides {
			if len(lost) > 0 {
				found(read(s))
			}
		}
	}
	for tag, writer := range lost {
		w.Errorf("%s, which %s wrote, is lost", tag, writer.name)
	}
}

// restorable returns every version that `sow restore` brings back through the link to s. It ruins the workspace.
func (s *side) restorable() (text string) {
	if s == s.local {
		return ""
	}
	l, err := seed.Open(s.options())
	e2e.Must(s, err)
	defer l.Close()
	log, err := pullback.Log(l)
	e2e.Must(s, err)
	for _, operation := range log {
		paths := operation.Displaced
		for _, saved := range operation.Saved {
			paths = append(paths, saved.Path)
		}
		for _, path := range paths {
			top, _, _ := strings.Cut(string(path), "/")
			e2e.Must(s, os.RemoveAll(s.local.path(top)))
			_, err := pullback.Restore(s.Context(), l, pullback.RestoreOptions{Paths: []string{string(path)}, From: operation.Number})
			content, _ := os.ReadFile(s.local.path(string(path)))
			s.record("restore %s --from %d: %v: %s", path, operation.Number, err, tagPattern.FindAll(content, -1))
			text += string(content)
		}
	}
	return text
}
