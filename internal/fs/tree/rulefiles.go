package tree

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

const (
	gitIgnore     = ".gitignore"
	gitAttributes = ".gitattributes"
	sowIgnore     = ".sowignore"
	gitDir        = ".git"
)

// IsRuleFile reports whether an entry of that name bears on what its directory selects.
func IsRuleFile(name string) bool {
	return slices.Contains(ruleFiles, name)
}

var ruleFiles = append([]string{gitIgnore, gitAttributes, sowIgnore, gitDir}, ignore.Markers[:]...)

// namesRuleFile reports whether one is directly in a set. It is false for the set of everything.
func (s *pathSet) namesRuleFile() bool {
	return s != nil && slices.ContainsFunc(ruleFiles, func(name string) bool { return s.below[folded(name)] != nil })
}

// ruleDir is a directory whose rule files are to be read.
type ruleDir struct {
	rootfs.Dir
	root, path string
	// has spares the search for names that are not there.
	has func(name string) bool
}

// files reads what decides the selection in d.
func (d ruleDir) files(rules *ignore.Rules, memory *patternMemory) (ignore.Files, error) {
	files := ignore.Files{HasGit: d.has(gitDir)}
	if !rules.ReadsFiles() {
		return files, nil
	}
	files.Marker = d.marker()
	var gitErr, attributesErr, sowErr error
	files.GitIgnore, gitErr = d.read(gitIgnore)
	files.Attributes, attributesErr = d.read(gitAttributes)
	if rules.FollowsLinks() {
		if files.SowIgnore, sowErr = d.readSowIgnore(); sowErr == nil {
			files.Lost, sowErr = memory.lostIn(d.path, files.SowIgnore)
		}
	} else {
		files.SowIgnore, sowErr = d.read(sowIgnore)
	}
	return files, errors.Join(sowErr, gitErr, attributesErr)
}

// read returns nil unless name is a regular file, as git does.
func (d ruleDir) read(name string) ([]byte, error) {
	if !d.has(name) {
		return nil, nil
	}
	data, err := d.ReadFile(name, ignore.MaxFileSize+1)
	if rootfs.Missing(err) {
		return nil, nil
	}
	return data, err
}

func (d ruleDir) marker() string {
	for _, name := range ignore.Markers {
		if !d.has(name) {
			continue
		}
		if name != ignore.CacheTag {
			return name
		}
		if start, _ := d.ReadFile(name, 64); ignore.IsCacheTag(start) {
			return name
		}
	}
	return ""
}

// readSowIgnore follows a symlink. Whatever keeps it from a .sowignore that is there is a fault.
func (d ruleDir) readSowIgnore() ([]byte, error) {
	if !d.has(sowIgnore) {
		return nil, nil
	}
	info, err := d.Lstat(sowIgnore)
	if rootfs.Missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var data []byte
	path := manifest.Join(d.path, sowIgnore)
	if info.Kind == manifest.Symlink {
		data, err = readLinked(filepath.Join(d.root, path))
	} else {
		data, err = d.ReadFile(sowIgnore, ignore.MaxFileSize+1)
	}
	if err == nil || rootfs.Exhausted(err) {
		return data, err
	}
	return nil, fault.New(fault.Usage, ignore.CodeBadIgnoreFile, quote.Name(path)+" cannot be read, so sow cannot tell what to leave out",
		"make it a file that you can read, or a link to one").Because(err)
}

func readLinked(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, rootfs.ErrNotRegular
	}
	return io.ReadAll(io.LimitReader(file, ignore.MaxFileSize+1))
}
