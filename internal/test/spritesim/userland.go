package spritesim

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Userland is a choice of the basic tools that a Sprite's commands find first.
type Userland string

// The userlands.
const (
	// HostTools are this machine's own.
	HostTools Userland = ""
	// Uutils are the Rust coreutils, which real Sprites have with Ubuntu. Debian calls them rust-coreutils.
	Uutils  Userland = "uutils"
	Busybox Userland = "busybox"
)

const (
	// toolsDir is where a Sprite sees the links to its userland.
	toolsDir  = "/.sprite/bin"
	uutilsDir = "/usr/lib/cargo/bin/coreutils"
)

// tools returns the program on this machine for each of the userland's names.
func (u Userland) tools() (map[string]string, error) {
	tools := map[string]string{}
	switch u {
	case HostTools:
		return tools, nil
	case Uutils:
		entries, err := os.ReadDir(uutilsDir)
		for _, entry := range entries {
			tools[entry.Name()] = filepath.Join(uutilsDir, entry.Name())
		}
		return tools, err
	case Busybox:
		list := exec.Command("busybox", "--list")
		names, err := list.Output()
		for _, name := range strings.Fields(string(names)) {
			tools[name] = list.Path
		}
		return tools, err
	}
	return nil, fmt.Errorf("there is no userland %q", u)
}

// install makes tools the first on the Sprite's search path, from its next command on.
func (d disk) install(tools map[string]string) error {
	dir := filepath.Join(d.run(), filepath.Base(toolsDir))
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	for name, program := range tools {
		if err := os.Symlink(program, filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
