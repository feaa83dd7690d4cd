package sprites

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/transport/sprite"
)

// Scope says who shares a Sprite whose name is derived.
type Scope string

// The scopes.
const (
	ScopeAgent   Scope = "agent"   // one Sprite for each agent's key
	ScopeSession Scope = "session" // one Sprite for each session's key
	ScopeShared  Scope = "shared"  // one Sprite for the installation; a key makes another
)

const (
	defaultPrefix = "sow"
	maxPrefix     = 32
	nameDigest    = 12
)

var (
	validPrefix = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
	notInName   = regexp.MustCompile(`[^a-z0-9]+`)
)

// Name derives a Sprite's name: the prefix ("sow" if empty), the scope, as much
// of the key as fits, and a hash of the installation, the scope and the whole key.
func (m *Manager) Name(prefix string, scope Scope, key string) (string, error) {
	prefix = cmp.Or(prefix, defaultPrefix)
	switch {
	case len(prefix) > maxPrefix || !validPrefix.MatchString(prefix):
		return "", fault.New(fault.Usage, "bad_name_prefix", fmt.Sprintf("%.80q is not a Sprite name prefix", prefix),
			fmt.Sprintf("use at most %d lowercase letters, digits and hyphens, with no hyphen first", maxPrefix))
	case scope != ScopeAgent && scope != ScopeSession && scope != ScopeShared:
		return "", fault.New(fault.Usage, "bad_scope", fmt.Sprintf("%.80q is not a scope", scope), "use agent, session or shared")
	case scope != ScopeShared && strings.TrimSpace(key) == "":
		return "", fault.New(fault.Usage, "missing_scope_key", fmt.Sprintf("the scope %s needs a key", scope),
			fmt.Sprintf("give the %s's id as the key, or use the scope shared", scope))
	}
	readable := strings.TrimSuffix(prefix, "-") + "-" + notInName.ReplaceAllString(string(scope)+"-"+strings.ToLower(key), "-")
	readable = readable[:min(len(readable), sprite.MaxNameLength-1-nameDigest)]
	return strings.TrimRight(readable, "-") + "-" + digest("name", m.installation, string(scope), key)[:nameDigest], nil
}
