package sprites

import (
	"context"
	"reflect"

	"github.com/sow/sow/transport/sprite"
)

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
