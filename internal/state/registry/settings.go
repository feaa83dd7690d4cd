package registry

import (
	"time"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/link"
)

// codeSettings is the stored form of a link's settings.
func codeSettings(c *codec.Codec, s *link.Settings) {
	c.Bool(&s.All)
	for _, list := range []*[]string{&s.Exclude, &s.Include, &s.PullInclude, &s.SetupEnv} {
		c.Strings(list)
	}
	codec.Slice(c, &s.Secrets, func(secret *link.Secret) {
		c.String(&secret.Local)
		c.String(&secret.Remote)
	})
	for _, text := range []*string{&s.Config, &s.RSH, &s.RemoteState, &s.History, &s.Access, &s.Setup, &s.ProviderCLI} {
		c.String(text)
	}
	codeSprite(c, &s.Sprite)
}

func codeSprite(c *codec.Codec, s *link.SpriteSettings) {
	for _, n := range []*int{&s.RAMMB, &s.CPUs, &s.StorageGB} {
		codec.Uint(c, n)
	}
	for _, text := range []*string{&s.Region, &s.Runtime, &s.NamePrefix, &s.Scope, &s.Privileges.Profile} {
		c.String(text)
	}
	for _, list := range []*[]string{&s.Labels, &s.Network.Allow, &s.Network.Deny, &s.Privileges.Devices} {
		c.Strings(list)
	}
	duration := func(d *time.Duration) { c.Int((*int64)(d)) }
	duration(&s.RequestTimeout)
	duration(&s.WakeTimeout)
	codeOptional(c, &s.MaxRunAfterDisconnect, duration)
	codeOptional(c, &s.Checkpoint, c.Bool)
	codeOptional(c, &s.KeepAwake, c.Bool)
	c.Bool(&s.Network.Defaults)
	c.Bool(&s.Privileges.NoNewPrivileges)
}

func codeOptional[T any](c *codec.Codec, value **T, code func(*T)) {
	set := *value != nil
	if c.Bool(&set); !set {
		return
	}
	if *value == nil {
		*value = new(T)
	}
	code(*value)
}
