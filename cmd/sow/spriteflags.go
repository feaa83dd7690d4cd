package main

import (
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/sow/sow/seed"
)

// optionalBool adds a flag that leaves *to nil unless it is given, so that --flag=false beats sow.toml.
func optionalBool(flags *pflag.FlagSet, to **bool, name, usage string) {
	flags.BoolFunc(name, usage, func(text string) error {
		value, err := strconv.ParseBool(text)
		*to = &value
		return err
	})
}

// addClient adds the flags that say how Sprites are reached.
func (f *settingsFlags) addClient(flags *pflag.FlagSet) {
	s := &f.Sprite
	section(flags, spriteFlags, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.ProviderCLI, "provider-cli", "", "with no token, use the sprite program at the absolute `PATH`")
		flags.DurationVar(&s.RequestTimeout, "request-timeout", 0, "give a request to Sprites up after `TIME` (default 2m)")
		flags.DurationVar(&s.WakeTimeout, "wake-timeout", 0, "wait `TIME` for a Sprite to wake (default 2m)")
		flags.Func("max-run-after-disconnect", "let a Sprite's command outlive its connection by `TIME`; 0 is no limit (default 10s)", func(text string) error {
			limit, err := time.ParseDuration(text)
			s.MaxRunAfterDisconnect = &limit
			return err
		})
	})
}

// addMachine adds the flags that describe a new Sprite, and its policy.
func (f *settingsFlags) addMachine(flags *pflag.FlagSet) {
	s := &f.Sprite
	section(flags, spriteFlags, func(flags *pflag.FlagSet) {
		flags.IntVar(&s.RAMMB, "ram-mb", 0, "give a new Sprite `N` MB of memory")
		flags.IntVar(&s.CPUs, "cpus", 0, "give a new Sprite `N` CPUs")
		flags.IntVar(&s.StorageGB, "storage-gb", 0, "give a new Sprite `N` GB of disk")
		flags.StringVar(&s.Region, "region", "", "create a Sprite in `REGION`")
		flags.StringVar(&s.Runtime, "runtime", "", "a new Sprite's `RUNTIME`: default or dev")
		flags.StringArrayVar(&s.Labels, "label", nil, "give a new Sprite the `LABEL`")
		flags.StringArrayVar(&s.Network.Allow, "allow-domain", nil, "let the Sprite reach `DOMAIN`")
		flags.StringArrayVar(&s.Network.Deny, "deny-domain", nil, "keep the Sprite from `DOMAIN`")
		flags.BoolVar(&s.Network.Defaults, "allow-defaults", false, "let the Sprite reach the service's own list of domains")
		flags.StringVar(&s.Privileges.Profile, "privileges", "", "the Sprite's privilege `PROFILE`: minimal, standard or privileged")
		flags.StringArrayVar(&s.Privileges.Devices, "device", nil, "let the Sprite use `DEVICE`")
		flags.BoolVar(&s.Privileges.NoNewPrivileges, "no-new-privileges", false, "let no process on the Sprite gain privileges")
	})
}

func (f *settingsFlags) addSetup(flags *pflag.FlagSet, when string) {
	flags.StringVar(&f.Setup, "setup", "", "run the shell command `CMD` "+when)
	flags.StringArrayVar(&f.SetupEnv, "setup-env", nil,
		"set `NAME[=VALUE]` for --setup; without a value, pass on the local one and store nothing")
}

// addFirstRun adds the flags of a seed that go beyond copying.
func (f *settingsFlags) addFirstRun(flags *pflag.FlagSet, options *seed.Options) {
	f.addSetup(flags, "once in the remote workspace")
	flags.DurationVar(&options.SetupTimeout, "setup-timeout", 0, "end the setup command after `TIME`")
	f.addMachine(flags)
	section(flags, spriteFlags, func(flags *pflag.FlagSet) {
		flags.StringVar(&f.Sprite.NamePrefix, "name-prefix", "", "start a derived Sprite name with `PREFIX` (default sow)")
	})
}
