package gitcmd

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Config is git's configuration as seen from one directory. Keys are in lower
// case, and the paths it returns are absolute.
type Config struct {
	dir      string
	settings []setting
}

type setting struct {
	key, value string
	// file is empty for a setting from the environment.
	file string
}

var configs memo[Config]

// Config reads the configuration in force in r. For a Repo with only Top set,
// that is the user's and the system's. Without git it is empty.
func (r Repo) Config(ctx context.Context) (Config, error) {
	key := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "HOME=") && !strings.HasPrefix(entry, "XDG_")
	})
	if !Available() {
		return Config{dir: r.Top}, nil
	}
	return configs.get(strings.Join(append(key, r.Top, r.GitDir), "\x00"), func() (Config, []string, error) {
		out, err := Output(ctx, r.Top, "config", "--list", "--show-origin", "-z")
		c := parseConfig(r.Top, string(out))
		files := append(c.Files(), "/etc/gitconfig", os.Getenv("GIT_CONFIG_SYSTEM"), os.Getenv("GIT_CONFIG_GLOBAL"),
			filepath.Join(os.Getenv("HOME"), ".gitconfig"), userFile("config"))
		if r.GitDir != "" {
			// HEAD decides the includes that depend on the branch.
			files = append(files, r.CommonDir+"/config", r.GitDir+"/config.worktree", r.GitDir+"/HEAD")
		}
		return c, files, err
	})
}

func parseConfig(dir, listing string) Config {
	c := Config{dir: dir}
	for fields := strings.Split(listing, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		s := setting{key: key, value: value}
		if file, ok := strings.CutPrefix(fields[0], "file:"); ok {
			s.file = resolve(dir, file)
		} else if slices.ContainsFunc(fixedArgs, func(arg string) bool { return strings.EqualFold(arg, key+"="+value) }) {
			continue
		}
		c.settings = append(c.settings, s)
	}
	return c
}

func (c Config) last(key string) (string, bool) {
	for _, s := range slices.Backward(c.settings) {
		if s.key == key {
			return s.value, true
		}
	}
	return "", false
}

// Bool returns a flag that is off by default.
func (c Config) Bool(key string) bool {
	value, _ := c.last(key)
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

// Paths returns every path that key is set to, overridden ones too.
func (c Config) Paths(key string) []string {
	var paths []string
	for _, s := range c.settings {
		if s.key == key && s.value != "" {
			paths = append(paths, expand(c.dir, s.value))
		}
	}
	return paths
}

// ExcludesFile returns the path of the global ignore file, or "" if that is turned off.
func (c Config) ExcludesFile() string {
	value, ok := c.last("core.excludesfile")
	switch {
	case !ok:
		return userFile("ignore")
	case value == "":
		return ""
	}
	return expand(c.dir, value)
}

// Files returns the files that settings came from, and those named by an
// include, whether or not they exist or its condition holds.
func (c Config) Files() []string {
	var files []string
	for _, s := range c.settings {
		if s.file != "" {
			files = append(files, s.file)
		}
		if s.key == "include.path" || strings.HasPrefix(s.key, "includeif.") && strings.HasSuffix(s.key, ".path") {
			files = append(files, expand(filepath.Dir(s.file), s.value))
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func expand(base, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return resolve(base, path)
}

func userFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", name)
}
