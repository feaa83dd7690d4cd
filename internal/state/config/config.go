// Package config reads sow.toml. The file comes with the project, which may
// not be the user's own, so it can set nothing that runs a command on the
// host, releases a secret or decides where a token goes.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/link"
)

const (
	// FileName is the file that Load looks for at the root.
	FileName = "sow.toml"
	// MaxFileSize is the size of the largest file that Load reads.
	MaxFileSize = 256 << 10
)

// Config is the content of a sow.toml. A zero field was not set.
type Config struct {
	// Exclude, Include and PullInclude are in gitignore syntax.
	Exclude, Include, PullInclude []string
	// History is "all", "none" or a positive number of commits.
	History string
	// Access is "rw", "ro" or "none".
	Access string
	Setup  Setup
	Sprite link.SpriteSettings
}

// Setup is the command that runs once in a new remote workspace.
type Setup struct {
	Command string
	// Env holds literal values: nothing in them is expanded.
	Env map[string]string
}

// Load reads explicitFile or, if that is empty, the sow.toml in root, which
// need not exist. Its errors are usage faults.
func Load(root, explicitFile string) (Config, error) {
	file := explicitFile
	if file == "" {
		file = filepath.Join(root, FileName)
	}
	content, err := rootfs.ReadStart(file, 0, MaxFileSize+1)
	switch {
	case explicitFile == "" && errors.Is(err, fs.ErrNotExist) && !isLink(file):
		return Config{}, nil
	case err != nil:
		return Config{}, fault.New(fault.Usage, "config_unreadable", "cannot read the settings",
			"check the path and its permissions, or name another file with --config").Because(err)
	case len(content) > MaxFileSize:
		return Config{}, fault.New(fault.Usage, "config_too_large",
			fmt.Sprintf("%s is larger than %d KiB", file, MaxFileSize>>10), "move long lists of patterns to .sowignore")
	}
	// TOML would keep a CRLF inside a multi-line string, and so in the setup command.
	content = bytes.ReplaceAll(bytes.TrimPrefix(ignore.Text(content), []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	return document{file: file, content: content}.decode()
}

// isLink tells a dangling symlink from no file. Its excludes were meant to apply.
func isLink(file string) bool {
	_, err := os.Readlink(file)
	return err == nil
}
