package sprites_test

import (
	"testing"

	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/link"
)

func TestWhatEachNetworkSettingLetsThrough(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, "box")
	for _, c := range []struct {
		network         link.Network
		reaches, misses []string
	}{
		{link.Network{Deny: []string{"bad.example"}}, []string{"github.com", "good.example"}, []string{"bad.example"}},
		{link.Network{Deny: []string{"*.bad.example"}}, []string{"good.example"}, []string{"a.b.bad.example"}},
		{link.Network{Deny: []string{"*"}}, nil, []string{"github.com"}},
		{link.Network{Allow: []string{"*.example"}, Deny: []string{"bad.example"}}, []string{"good.example"}, []string{"bad.example", "github.com"}},
		{link.Network{Defaults: true, Deny: []string{"pypi.org"}}, []string{"github.com"}, []string{"pypi.org", "good.example"}},
	} {
		policy := sprites.SettingsOf(link.SpriteSettings{Network: c.network}).Policy.Network
		if err := sim.Client.SetNetworkPolicy(t.Context(), "box", *policy); err != nil {
			t.Fatal(err)
		}
		for _, host := range c.reaches {
			if !sim.Resolves("box", host) {
				t.Errorf("%+v cuts off %s", c.network, host)
			}
		}
		for _, host := range c.misses {
			if sim.Resolves("box", host) {
				t.Errorf("%+v lets %s through", c.network, host)
			}
		}
	}
}
