package gitcmd

import (
	"cmp"
	"context"
	"iter"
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
	// path is value as git expands it, for a setting that names a file. An optional one counts only if that exists.
	path     string
	optional bool
}

// namesFile reports whether the value is a path that sow has a use for.
func (s setting) namesFile() bool {
	keys := []string{"core.excludesfile", "core.attributesfile", "core.hookspath", "core.fsmonitor", "init.templatedir"}
	return s.value != "" && (s.includes() || slices.Contains(keys, s.key))
}

func (s setting) includes() bool {
	return s.key == "include.path" || strings.HasPrefix(s.key, "includeif.") && strings.HasSuffix(s.key, ".path")
}

var configs memo[Config]

// Config reads the configuration in force in r. For a Repo with only Top set,
// that is the user's and the system's. Without git it is empty. env is added to git's environment.
func (r Repo) Config(ctx context.Context, env ...string) (Config, error) {
	key := slices.DeleteFunc(append(os.Environ(), env...), func(entry string) bool {
		return !strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "HOME=") && !strings.HasPrefix(entry, "XDG_")
	})
	if !Available() {
		return Config{dir: r.Top}, nil
	}
	return configs.get(strings.Join(append(key, r.Top, r.GitDir), "\x00"), func() (Config, []string, error) {
		cmd := Command(ctx, r.Top, "config", "--list", "--show-origin", "-z")
		cmd.Env = append(cmd.Env, env...)
		out, err := output(ctx, cmd)
		c := parseConfig(r.Top, string(out))
		c.expandPaths(ctx)
		files := append(c.Files(), "/etc/gitconfig", os.Getenv("GIT_CONFIG_SYSTEM"), os.Getenv("GIT_CONFIG_GLOBAL"),
			filepath.Join(os.Getenv("HOME"), ".gitconfig"), userFile("config"))
		if r.GitDir != "" {
			files = append(files, r.CommonDir+"/config", r.GitDir+"/config.worktree")
		}
		if slices.ContainsFunc(c.settings, func(s setting) bool { return strings.HasPrefix(s.key, "includeif.onbranch:") }) {
			files = append(files, r.GitDir+"/HEAD")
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

func (c Config) last(key string) string {
	for _, s := range slices.Backward(c.settings) {
		if s.key == key {
			return s.value
		}
	}
	return ""
}

// Values returns the value in force for each key.
func (c Config) Values() map[string]string {
	values := make(map[string]string, len(c.settings))
	for _, s := range c.settings {
		values[s.key] = s.value
	}
	return values
}

// Bool returns a flag that is off by default.
func (c Config) Bool(key string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(c.last(key)))
}

// All yields the key and the value of each setting, overridden ones too.
func (c Config) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, s := range c.settings {
			if !yield(s.key, s.value) {
				return
			}
		}
	}
}

// Named yields the name and the value of each setting section.NAME.variable, overridden ones too.
func (c Config) Named(section, variable string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, s := range c.settings {
			rest, inSection := strings.CutPrefix(s.key, section+".")
			name, isVariable := strings.CutSuffix(rest, "."+variable)
			if inSection && isVariable && !yield(name, s.value) {
				return
			}
		}
	}
}

// Paths returns every path that key is set to, overridden ones too.
func (c Config) Paths(key string) []string {
	var paths []string
	for _, s := range c.settings {
		if s.key == key && s.path != "" {
			paths = append(paths, s.path)
		}
	}
	return paths
}

// ExcludesFile returns the path of the global ignore file, or "" if that is turned off.
func (c Config) ExcludesFile() string { return c.userPath("core.excludesfile", "ignore") }

// AttributesFile returns the path of the global attributes file, or "" if that is turned off.
func (c Config) AttributesFile() string { return c.userPath("core.attributesfile", "attributes") }

// userPath returns the path in force for key, which defaults to one of the user's files for git.
func (c Config) userPath(key, name string) string {
	for _, s := range slices.Backward(c.settings) {
		if s.key != key {
			continue
		}
		if _, err := os.Stat(s.path); err == nil || !s.optional {
			return s.path
		}
	}
	return userFile(name)
}

// Files returns the files that settings came from, and those named by an
// include, whether or not they exist or its condition holds.
func (c Config) Files() []string {
	var files []string
	for _, s := range c.settings {
		if s.file != "" {
			files = append(files, s.file)
		}
		if s.includes() && s.path != "" {
			files = append(files, s.path)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// expandPaths makes absolute the settings that name files.
func (c Config) expandPaths(ctx context.Context) {
	for i := range c.settings {
		s := &c.settings[i]
		if !s.namesFile() {
			continue
		}
		base := c.dir
		if s.includes() {
			base = filepath.Dir(s.file)
		}
		var path string
		path, s.optional = strings.CutPrefix(s.value, ":(optional)")
		s.path = resolve(base, c.expand(ctx, path))
	}
}

// expand knows ~/, and asks git about any other prefix, such as ~user/ and %(prefix)/.
func (c Config) expand(ctx context.Context, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if strings.IndexAny(path, "~%:") != 0 {
		return path
	}
	out, err := Output(ctx, c.dir, "-c", "sow.path="+path, "config", "-z", "--type=path", "sow.path")
	if err != nil {
		return path // git cannot use it either
	}
	return strings.TrimSuffix(string(out), "\x00")
}

func userFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git", name)
}
