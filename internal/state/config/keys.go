package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sow/sow/internal/fs/ignore"
)

// setter stores a decoded TOML value. Its error completes the sentence "KEY ...".
type setter func(value any) error

// setters maps every valid dotted key to its place in c.
func setters(c *Config) map[string]setter {
	s := &c.Sprite
	return map[string]setter{
		"exclude":      patterns(&c.Exclude),
		"include":      patterns(&c.Include),
		"pull_include": patterns(&c.PullInclude),
		"history":      history(&c.History),
		"access":       oneOf(&c.Access, "rw", "ro", "none"),

		"setup.command": text(&c.Setup.Command),
		"setup.env":     environment(&c.Setup.Env),

		"sprite.ram_mb":          count(&s.RAMMB),
		"sprite.cpus":            count(&s.CPUs),
		"sprite.storage_gb":      count(&s.StorageGB),
		"sprite.region":          text(&s.Region),
		"sprite.runtime":         oneOf(&s.Runtime, "default", "dev"),
		"sprite.labels":          list(&s.Labels),
		"sprite.name_prefix":     text(&s.NamePrefix),
		"sprite.scope":           oneOf(&s.Scope, "agent", "session", "shared"),
		"sprite.checkpoint":      optionalFlag(&s.Checkpoint),
		"sprite.keep_awake":      optionalFlag(&s.KeepAwake),
		"sprite.request_timeout": duration(&s.RequestTimeout, time.Millisecond),
		"sprite.wake_timeout":    duration(&s.WakeTimeout, time.Millisecond),
		"sprite.max_run_after_disconnect": func(value any) error {
			s.MaxRunAfterDisconnect = new(time.Duration)
			return duration(s.MaxRunAfterDisconnect, 0)(value)
		},

		"sprite.network.allow":    list(&s.Network.Allow),
		"sprite.network.deny":     list(&s.Network.Deny),
		"sprite.network.defaults": flag(&s.Network.Defaults),

		"sprite.privileges.profile":           oneOf(&s.Privileges.Profile, "minimal", "standard", "privileged"),
		"sprite.privileges.devices":           list(&s.Privileges.Devices),
		"sprite.privileges.no_new_privileges": flag(&s.Privileges.NoNewPrivileges),
	}
}

// forbidden holds the keys that users may expect, in any table, and that a project must not set.
var forbidden = map[string]struct{ danger, instead string }{
	"secret":       {"release a secret", "pass --secret"},
	"secrets":      {"release a secret", "pass --secret"},
	"all":          {"turn off the secret filter", "pass --all"},
	"env_file":     {"send one of your files", "pass --setup-env NAME"},
	"rsh":          {"choose a command that runs on your machine", "pass --rsh"},
	"provider_cli": {"choose a command that runs on your machine", "pass --provider-cli"},
	"token":        {"hold a token, as it is shared and sent to the remote", "set SPRITES_TOKEN"},
	"api_url":      {"choose where your token goes", "set SPRITES_API_URL"},
	"target":       {"choose where your files go", "give the target to `sow seed`"},
	"yes":          {"answer a safety question for you", "pass --yes"},
}

func text(to *string) setter {
	return func(value any) error {
		s, ok := value.(string)
		if !ok || strings.Contains(s, "\x00") {
			return errors.New("must be a string in quotes")
		}
		*to = s
		return nil
	}
}

func flag(to *bool) setter {
	return func(value any) error {
		b, ok := value.(bool)
		if !ok {
			return errors.New("must be true or false, without quotes")
		}
		*to = b
		return nil
	}
}

func optionalFlag(to **bool) setter {
	return func(value any) error {
		*to = new(bool)
		return flag(*to)(value)
	}
}

func count(to *int) setter {
	return func(value any) error {
		n, _ := value.(int64)
		if n < 1 || n > math.MaxInt32 {
			return fmt.Errorf("must be a whole number from 1 to %d, without quotes", math.MaxInt32)
		}
		*to = int(n)
		return nil
	}
}

func oneOf(to *string, choices ...string) setter {
	return func(value any) error {
		if *to, _ = value.(string); !slices.Contains(choices, *to) {
			return fmt.Errorf(`must be one of "%s"`, strings.Join(choices, `", "`))
		}
		return nil
	}
}

func history(to *string) setter {
	return func(value any) error {
		*to = fmt.Sprint(value)
		if n, err := strconv.ParseInt(*to, 10, 32); (err != nil || n < 1) && *to != "all" && *to != "none" {
			return errors.New(`must be a number of commits from 1 up, "all" or "none"`)
		}
		return nil
	}
}

func duration(to *time.Duration, least time.Duration) setter {
	return func(value any) error {
		d, err := time.ParseDuration(fmt.Sprint(value))
		if err != nil || d < least {
			return fmt.Errorf(`must be a time with its unit, such as "90s" or "2m", and at least %v`, least)
		}
		*to = d
		return nil
	}
}

func list(to *[]string) setter {
	return func(value any) error {
		items, ok := value.([]any)
		*to = make([]string, len(items))
		for i, item := range items {
			ok = ok && text(&(*to)[i])(item) == nil
		}
		if !ok {
			return errors.New(`must be a list of strings, such as ["a", "b"]`)
		}
		return nil
	}
}

func patterns(to *[]string) setter {
	return func(value any) error {
		if err := list(to)(value); err != nil {
			return err
		}
		if err := ignore.Check(*to); err != nil {
			return fmt.Errorf("must hold .gitignore lines, but %w", err)
		}
		return nil
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// IsVariableName reports whether a shell accepts name for a variable.
func IsVariableName(name string) bool { return variableName.MatchString(name) }

func environment(to *map[string]string) setter {
	return func(value any) error {
		table, ok := value.(map[string]any)
		if !ok {
			return errors.New(`must be a table of literal values, such as { CI = "1" }; it cannot pass on your own variables`)
		}
		*to = make(map[string]string, len(table))
		for name, value := range table {
			if !IsVariableName(name) {
				return fmt.Errorf("has %q, which is not a variable's name", name)
			}
			literal := fmt.Sprint(value)
			switch value.(type) {
			case int64, bool:
			default:
				if err := text(&literal)(value); err != nil {
					return fmt.Errorf("has %s, which %w", name, err)
				}
			}
			(*to)[name] = literal
		}
		return nil
	}
}
