package sprite

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
)

// NetworkPolicy limits a Sprite's outgoing connections by domain. With no rules, all are
// allowed. With any, only what a rule allows is, and the most specific rule decides.
type NetworkPolicy struct {
	Rules []NetworkRule `json:"rules"`
}

// NetworkRule is a Domain with the Action "allow" or "deny", or else Include: "defaults".
type NetworkRule struct {
	Domain  string `json:"domain,omitempty"`
	Action  string `json:"action,omitempty"`
	Include string `json:"include,omitempty"`
}

// PrivilegePolicy limits what a Sprite's processes may do.
type PrivilegePolicy struct {
	// Profile is "minimal", "standard", "privileged" or empty.
	Profile         string   `json:"profile"`
	Devices         []string `json:"devices,omitempty"`
	NoNewPrivileges bool     `json:"noNewPrivileges"`
}

// Validate reports a rule that the service would reject.
func (p NetworkPolicy) Validate() error {
	for _, rule := range p.Rules {
		byDomain := rule.Include == "" && rule.Domain != "" && !strings.ContainsAny(rule.Domain, " \t\r\n/") &&
			(rule.Action == "allow" || rule.Action == "deny")
		if !byDomain && rule != (NetworkRule{Include: "defaults"}) {
			return fault.New(fault.Usage, "bad_policy", fmt.Sprintf("%+q is not a network rule", rule),
				`give a bare domain with the action allow or deny, or include "defaults"`)
		}
	}
	return nil
}

// Validate reports a profile that the service would reject.
func (p PrivilegePolicy) Validate() error {
	if slices.Contains([]string{"", "minimal", "standard", "privileged"}, p.Profile) {
		return nil
	}
	return fault.New(fault.Usage, "bad_policy", fmt.Sprintf("%q is not a privilege profile", p.Profile),
		"use minimal, standard or privileged")
}

// SetNetworkPolicy replaces a Sprite's network policy.
func (c *Client) SetNetworkPolicy(ctx context.Context, name string, policy NetworkPolicy) error {
	policy.Rules = append([]NetworkRule{}, policy.Rules...) // No rules is [], not null.
	return setPolicy(ctx, c, name, "network", policy)
}

// SetPrivilegePolicy replaces a Sprite's privilege policy.
func (c *Client) SetPrivilegePolicy(ctx context.Context, name string, policy PrivilegePolicy) error {
	return setPolicy(ctx, c, name, "privileges", policy)
}

// NetworkPolicy returns a Sprite's network policy.
func (c *Client) NetworkPolicy(ctx context.Context, name string) (NetworkPolicy, error) {
	return fetch[NetworkPolicy](ctx, c, on(name, http.MethodGet, "/policy/network", "read the network policy of"))
}

// PrivilegePolicy returns a Sprite's privilege policy.
func (c *Client) PrivilegePolicy(ctx context.Context, name string) (PrivilegePolicy, error) {
	return fetch[PrivilegePolicy](ctx, c, on(name, http.MethodGet, "/policy/privileges", "read the privileges policy of"))
}

func setPolicy[P interface{ Validate() error }](ctx context.Context, c *Client, name, kind string, policy P) error {
	r := on(name, http.MethodPost, "/policy/"+kind, "set the "+kind+" policy of")
	r.invalid = cmp.Or(r.invalid, policy.Validate())
	return c.send(ctx, withBody(r, policy))
}
