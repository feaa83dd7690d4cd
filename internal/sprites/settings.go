package sprites

import (
	"slices"

	"github.com/sow/sow/link"
	"github.com/sow/sow/transport/sprite"
)

// NewClient returns a client with the timeouts of c. cli is the sprite program, or empty.
func NewClient(c link.SpriteSettings, cli string, credentials link.Credentials) (*sprite.Client, error) {
	return sprite.New(sprite.Options{
		RequestTimeout: c.RequestTimeout, WakeTimeout: c.WakeTimeout, MaxRunAfterDisconnect: c.MaxRunAfterDisconnect,
		CLI: cli, Token: credentials.Token, APIURL: credentials.APIURL,
	})
}

// SettingsOf returns the Sprite that c describes.
func SettingsOf(c link.SpriteSettings) Settings {
	s := Settings{Config: sprite.Config{RAMMB: c.RAMMB, CPUs: c.CPUs, StorageGB: c.StorageGB, Region: c.Region}, Runtime: c.Runtime, Labels: c.Labels}
	if !c.Network.IsZero() {
		var rules []sprite.NetworkRule
		if c.Network.Defaults {
			rules = append(rules, sprite.NetworkRule{Include: "defaults"})
		}
		// Any policy is an allowlist, so denials alone would cut off every domain.
		if !c.Network.Defaults && len(c.Network.Allow) == 0 && !slices.Contains(c.Network.Deny, "*") {
			rules = append(rules, sprite.NetworkRule{Domain: "*", Action: "allow"})
		}
		for _, domain := range c.Network.Allow {
			rules = append(rules, sprite.NetworkRule{Domain: domain, Action: "allow"})
		}
		for _, domain := range c.Network.Deny {
			rules = append(rules, sprite.NetworkRule{Domain: domain, Action: "deny"})
		}
		s.Policy.Network = &sprite.NetworkPolicy{Rules: rules}
	}
	if p := c.Privileges; !p.IsZero() {
		s.Policy.Privileges = &sprite.PrivilegePolicy{Profile: p.Profile, Devices: p.Devices, NoNewPrivileges: p.NoNewPrivileges}
	}
	return s
}
