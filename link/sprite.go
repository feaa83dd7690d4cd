package link

import (
	"cmp"
	"time"
)

// SpriteSettings are the settings of a sprite:// target. A zero field is not set.
type SpriteSettings struct {
	RAMMB     int    `json:"ram_mb,omitempty"`
	CPUs      int    `json:"cpus,omitempty"`
	StorageGB int    `json:"storage_gb,omitempty"`
	Region    string `json:"region,omitempty"`
	// Runtime is "default" or "dev".
	Runtime    string   `json:"runtime,omitempty"`
	Labels     []string `json:"labels,omitempty"`
	NamePrefix string   `json:"name_prefix,omitempty"`
	// Scope is "agent", "session" or "shared".
	Scope      string `json:"scope,omitempty"`
	Checkpoint *bool  `json:"checkpoint,omitempty"`
	KeepAwake  *bool  `json:"keep_awake,omitempty"`
	// MaxRunAfterDisconnect is nil if it is not set, since zero means no limit.
	MaxRunAfterDisconnect *time.Duration `json:"max_run_after_disconnect_ns,omitempty"`
	RequestTimeout        time.Duration  `json:"request_timeout_ns,omitempty"`
	WakeTimeout           time.Duration  `json:"wake_timeout_ns,omitempty"`
	Network               Network        `json:"network,omitzero"`
	Privileges            Privileges     `json:"privileges,omitzero"`
}

// Network is a Sprite's egress policy, by domain.
type Network struct {
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
	// Defaults adds the service's own list of allowed domains.
	Defaults bool `json:"defaults,omitempty"`
}

// IsZero reports whether no policy is set.
func (n Network) IsZero() bool { return len(n.Allow)+len(n.Deny) == 0 && !n.Defaults }

// Privileges is a Sprite's privilege policy.
type Privileges struct {
	// Profile is "minimal", "standard" or "privileged".
	Profile         string   `json:"profile,omitempty"`
	Devices         []string `json:"devices,omitempty"`
	NoNewPrivileges bool     `json:"no_new_privileges,omitempty"`
}

// IsZero reports whether no policy is set.
func (p Privileges) IsZero() bool {
	return p.Profile == "" && len(p.Devices) == 0 && !p.NoNewPrivileges
}

// Over returns s, with base's values where it has none. Each policy is taken whole from one or the other.
func (s SpriteSettings) Over(base SpriteSettings) SpriteSettings {
	s.RAMMB, s.CPUs, s.StorageGB = cmp.Or(s.RAMMB, base.RAMMB), cmp.Or(s.CPUs, base.CPUs), cmp.Or(s.StorageGB, base.StorageGB)
	s.Region, s.Runtime = cmp.Or(s.Region, base.Region), cmp.Or(s.Runtime, base.Runtime)
	s.NamePrefix, s.Scope = cmp.Or(s.NamePrefix, base.NamePrefix), cmp.Or(s.Scope, base.Scope)
	s.Checkpoint, s.KeepAwake = cmp.Or(s.Checkpoint, base.Checkpoint), cmp.Or(s.KeepAwake, base.KeepAwake)
	s.MaxRunAfterDisconnect = cmp.Or(s.MaxRunAfterDisconnect, base.MaxRunAfterDisconnect)
	s.RequestTimeout, s.WakeTimeout = cmp.Or(s.RequestTimeout, base.RequestTimeout), cmp.Or(s.WakeTimeout, base.WakeTimeout)
	if len(s.Labels) == 0 {
		s.Labels = base.Labels
	}
	if s.Network.IsZero() {
		s.Network = base.Network
	}
	if s.Privileges.IsZero() {
		s.Privileges = base.Privileges
	}
	return s
}
