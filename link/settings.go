package link

import (
	"reflect"
	"slices"
)

// The values of [Settings.Access].
const (
	ReadWrite = "rw"
	ReadOnly  = "ro"
	NoAccess  = "none"
)

// Secret is a file that is sent on request, and never pulled.
type Secret struct {
	// Local is absolute, or relative to the workspace.
	Local string `json:"local"`
	// Remote is relative to the remote workspace, or absolute, or starts with ~/.
	Remote string `json:"remote"`
}

// Settings are what a link remembers of its flags. Where they are silent, sow.toml speaks.
type Settings struct {
	// Fork makes the link a fork: after the seed, its remote works on its own, and nothing crosses unasked.
	Fork bool `json:"fork,omitempty"`
	// All turns off ignore files and the secret filter.
	All bool `json:"all"`
	// Exclude, Include and PullInclude are in gitignore syntax, and follow those of sow.toml.
	Exclude     []string `json:"exclude,omitempty"`
	Include     []string `json:"include,omitempty"`
	PullInclude []string `json:"pull_include,omitempty"`
	Secrets     []Secret `json:"secrets,omitempty"`
	// Hold has patterns, in gitignore syntax and any letter case, of more paths whose remote changes wait for the user's word.
	Hold []string `json:"hold,omitempty"`
	// Config is a file to read in place of the workspace's sow.toml.
	Config string `json:"config,omitempty"`
	// RSH replaces ssh, and RemoteState the remote's state directory.
	RSH         string `json:"rsh,omitempty"`
	RemoteState string `json:"remote_state,omitempty"`
	// History is a number of commits, "all" or "none".
	History string `json:"history,omitempty"`
	// Cache is s3://BUCKET/PREFIX, a store from which a new remote downloads most of its first copy.
	// Empty is what SOW_CACHE says, and "none" is no cache.
	Cache string `json:"cache,omitempty"`
	// Access is "rw", "ro" (a read-only copy that is never pulled) or "none" (an empty workspace).
	Access string `json:"access,omitempty"`
	// Setup is a shell command that a seed runs once in the remote workspace.
	Setup string `json:"setup,omitempty"`
	// SetupEnv holds NAME=VALUE, or NAME for a variable of this process, whose value is never stored.
	SetupEnv []string `json:"setup_env,omitempty"`
	// ProviderCLI is the absolute path of the sprite program, for use with no token.
	ProviderCLI string         `json:"provider_cli,omitempty"`
	Sprite      SpriteSettings `json:"sprite,omitzero"`
}

// Add takes on what is set in more. Lists grow, and other values are replaced.
func (s *Settings) Add(more Settings) {
	s.Fork = s.Fork || more.Fork
	s.All = s.All || more.All
	s.Exclude, s.Include, s.PullInclude = union(s.Exclude, more.Exclude), union(s.Include, more.Include), union(s.PullInclude, more.PullInclude)
	s.Hold = union(s.Hold, more.Hold)
	s.SetupEnv, s.Sprite = union(s.SetupEnv, more.SetupEnv), more.Sprite.Over(s.Sprite)
	for _, secret := range more.Secrets {
		s.Secrets = append(slices.DeleteFunc(s.Secrets, func(old Secret) bool { return old.Remote == secret.Remote }), secret)
	}
	for to, value := range map[*string]string{
		&s.Config: more.Config, &s.RSH: more.RSH, &s.RemoteState: more.RemoteState, &s.History: more.History,
		&s.Access: more.Access, &s.Setup: more.Setup, &s.ProviderCLI: more.ProviderCLI, &s.Cache: more.Cache,
	} {
		if value != "" {
			*to = value
		}
	}
}

// union appends more, moving to the end what was there already, since the last pattern wins.
func union(list, more []string) []string {
	return append(slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(more, item) }), more...)
}

// Remove drops what is set in less: the items of a list, and any other setting whatever its value.
// A secret is found by its local path. Remove returns the items that s did not have.
func (s *Settings) Remove(less Settings) (missing []string) {
	for _, secret := range less.Secrets {
		same := func(own Secret) bool { return own.Local == secret.Local }
		if !slices.ContainsFunc(s.Secrets, same) {
			missing = append(missing, secret.Local)
		}
		s.Secrets = slices.DeleteFunc(slices.Clone(s.Secrets), same)
	}
	less.Secrets = nil
	return append(missing, remove(reflect.ValueOf(s).Elem(), reflect.ValueOf(less))...)
}

// remove is Remove for any part of the settings.
func remove(own, less reflect.Value) (missing []string) {
	if less.IsZero() {
		return nil
	}
	if less.Kind() == reflect.Struct {
		for i := range less.NumField() {
			missing = append(missing, remove(own.Field(i), less.Field(i))...)
		}
		return missing
	}
	list, isList := own.Addr().Interface().(*[]string)
	if !isList {
		own.SetZero()
		return nil
	}
	for _, item := range less.Interface().([]string) {
		if !slices.Contains(*list, item) {
			missing = append(missing, item)
		}
		*list = slices.DeleteFunc(slices.Clone(*list), func(own string) bool { return own == item })
	}
	return missing
}
