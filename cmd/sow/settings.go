package main

import (
	"path/filepath"
	"reflect"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sow/sow/seed"
)

// settingsFlags are the flags that a link remembers.
type settingsFlags struct {
	seed.Settings
	secrets []string
}

func (f *settingsFlags) addSelection(flags *pflag.FlagSet) {
	section(flags, selectionFlags, func(flags *pflag.FlagSet) {
		flags.StringArrayVar(&f.Exclude, "exclude", nil, "leave out paths that match `PATTERN` (gitignore syntax)")
		flags.StringArrayVar(&f.Include, "include", nil, "send paths that match `PATTERN`, although ignored")
		flags.BoolVar(&f.All, "all", false, "use no ignore files, and withhold no secrets")
		flags.StringVar(&f.Config, "config", "", "read `FILE` in place of sow.toml")
	})
}

func (f *settingsFlags) add(flags *pflag.FlagSet) {
	f.addContent(flags)
	section(flags, connectionFlags, f.addCache)
	f.addConnection(flags)
	section(flags, selectionFlags, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.Access, "access", "", "`KIND` of workspace: rw, ro (read-only, never pulled) or none (empty)")
	})
	section(flags, spriteFlags, func(flags *pflag.FlagSet) {
		optionalBool(flags, &f.Sprite.KeepAwake, "keep-awake", "keep a Sprite from sleeping while sow is connected")
	})
}

// addContent adds the flags that say what is carried.
func (f *settingsFlags) addContent(flags *pflag.FlagSet) {
	f.addSelection(flags)
	section(flags, selectionFlags, func(flags *pflag.FlagSet) {
		flags.StringArrayVar(&f.PullInclude, "pull-include", nil, "fetch paths that match `PATTERN`, although ignored, and never push them")
		flags.StringArrayVar(&f.Hold, "hold", nil, "make the remote's changes to paths that match `PATTERN` wait for sow resolve")
		flags.StringArrayVar(&f.secrets, "secret", nil, "send the file `LOCAL[:REMOTE]` with mode 0600, keep it current, and never pull it")
		flags.StringVar(&f.History, "history", "", "how much git history the remote gets: `N`, all or none")
	})
}

// addConnection adds the flags that say how a remote is reached.
func (f *settingsFlags) addConnection(flags *pflag.FlagSet) {
	f.addClient(flags)
	section(flags, connectionFlags, func(flags *pflag.FlagSet) {
		flags.StringVarP(&f.RSH, "rsh", "e", "", "run `CMD` in place of ssh")
		flags.StringVar(&f.RemoteState, "remote-state", "", "keep the remote's state and agent in `DIR`")
	})
}

// settings returns what the flags say, with their paths read from the current directory.
func (a *app) settings(f *settingsFlags) seed.Settings {
	s := f.Settings
	if s.Config != "" {
		s.Config = a.path(s.Config)
	}
	for _, flag := range f.secrets {
		local, remote, _ := strings.Cut(flag, ":")
		local, _ = filepath.Abs(a.path(local))
		// A link keeps it with its directory's real path.
		if dir, err := filepath.EvalSymlinks(filepath.Dir(local)); err == nil {
			local = filepath.Join(dir, filepath.Base(local))
		}
		s.Secrets = append(s.Secrets, seed.Secret{Local: local, Remote: remote})
	}
	if !reflect.ValueOf(s).IsZero() {
		a.noteLinks()
	}
	return s
}
