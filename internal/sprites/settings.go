package sprites

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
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

// Policy is what a Sprite may do. A nil part is left as it is.
type Policy struct {
	Network    *sprite.NetworkPolicy   `json:"network,omitempty"`
	Privileges *sprite.PrivilegePolicy `json:"privileges,omitempty"`
}

// Apply sets the parts of the policy that are given.
func (h *Held) Apply(ctx context.Context, policy Policy) error {
	if policy.Network != nil {
		if err := h.client.SetNetworkPolicy(ctx, h.Name, *policy.Network); err != nil {
			return err
		}
	}
	if policy.Privileges != nil {
		return h.client.SetPrivilegePolicy(ctx, h.Name, *policy.Privileges)
	}
	return nil
}

// Restrained returns what may be applied of wanted to someone else's Sprite, and
// names the parts that are kept instead. A part that the user did not ask for
// came with the project: it may restrict a Sprite that has no such policy, but loosens none.
func (h *Held) Restrained(ctx context.Context, wanted, asked Policy) (_ Policy, kept []string, _ error) {
	if wanted.Network != nil && asked.Network == nil {
		has, err := h.client.NetworkPolicy(ctx, h.Name)
		if err != nil {
			return Policy{}, nil, err
		}
		if len(has.Rules) > 0 && !reflect.DeepEqual(has, *wanted.Network) {
			wanted.Network, kept = nil, append(kept, "network")
		}
	}
	if p := wanted.Privileges; p != nil && asked.Privileges == nil {
		has, err := h.client.PrivilegePolicy(ctx, h.Name)
		if err != nil {
			return Policy{}, nil, err
		}
		unset := has.Profile == "" && len(has.Devices) == 0 && !has.NoNewPrivileges
		grants := p.Profile == "privileged" || len(p.Devices) > 0
		if (!unset || grants) && !reflect.DeepEqual(has, *p) {
			wanted.Privileges, kept = nil, append(kept, "privilege")
		}
	}
	return wanted, kept, nil
}

// Settings describes a Sprite. All but Policy count only when it is created.
type Settings struct {
	Config  sprite.Config
	Runtime string
	Labels  []string
	Policy  Policy
}

// Validate reports settings that Ensure would reject.
func (s Settings) Validate() error {
	for _, label := range s.Labels {
		if label == Label || strings.HasPrefix(label, Label+"-install-") {
			return fault.New(fault.Usage, "reserved_label", fmt.Sprintf("the label %q is how sow tells who owns a Sprite", label),
				"choose another label")
		}
	}
	if s.Policy.Network != nil {
		if err := s.Policy.Network.Validate(); err != nil {
			return err
		}
	}
	if s.Policy.Privileges != nil {
		return s.Policy.Privileges.Validate()
	}
	return nil
}
