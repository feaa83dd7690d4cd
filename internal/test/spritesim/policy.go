package spritesim

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// defaultDomains stands for the service's list of common development domains.
var defaultDomains = []string{"github.com", "*.github.com", "*.npmjs.org", "pypi.org"}

type networkRule struct{ Domain, Action, Include string }

// Resolves reports whether the named Sprite's network policy lets it look host up.
// Any rule makes the policy an allowlist, and the most specific rule that matches decides.
func (s *Server) Resolves(name, host string) bool {
	sp := s.find(name)
	sp.mu.Lock()
	defer sp.mu.Unlock()
	var policy struct{ Rules []networkRule }
	_ = json.Unmarshal(sp.Policies["network"], &policy)
	if len(policy.Rules) == 0 {
		return true
	}
	actions := map[string]string{}
	if slices.Contains(policy.Rules, networkRule{Include: "defaults"}) {
		for _, domain := range defaultDomains {
			actions[domain] = "allow"
		}
	}
	for _, rule := range policy.Rules {
		actions[rule.Domain] = rule.Action
	}
	patterns := []string{host}
	for labels := strings.Split(host, "."); len(labels) > 0; labels = labels[1:] {
		patterns = append(patterns, strings.Join(append([]string{"*"}, labels[1:]...), "."))
	}
	for _, pattern := range patterns {
		if action, ok := actions[pattern]; ok {
			return action == "allow"
		}
	}
	return false
}

// emptyPolicies holds each kind of policy as a new Sprite has it.
var emptyPolicies = map[string]json.RawMessage{"network": []byte(`{"rules":[]}`), "privileges": []byte(`{}`)}

func getPolicy(w http.ResponseWriter, r *http.Request, sp *sprite) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for _, policies := range []map[string]json.RawMessage{sp.Policies, emptyPolicies} {
		if policy, ok := policies[r.PathValue("kind")]; ok {
			reply(w, http.StatusOK, policy)
			return
		}
	}
	replyError(w, http.StatusNotFound, "no such policy")
}

func setPolicy(w http.ResponseWriter, r *http.Request, sp *sprite) {
	kind := r.PathValue("kind")
	if emptyPolicies[kind] == nil {
		replyError(w, http.StatusNotFound, "no such policy")
		return
	}
	var raw json.RawMessage
	if !decode(w, r, &raw) {
		return
	}
	if !validPolicy(raw) {
		replyError(w, http.StatusBadRequest, "invalid policy")
		return
	}
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.Policies[kind] = raw
	replyDone(w, sp.saveLocked())
}

func validPolicy(raw json.RawMessage) bool {
	var policy struct {
		Rules   []networkRule
		Profile string
	}
	if json.Unmarshal(raw, &policy) != nil {
		return false
	}
	for _, rule := range policy.Rules {
		if rule.Include != "defaults" && (rule.Domain == "" || rule.Action != "allow" && rule.Action != "deny") {
			return false
		}
	}
	return slices.Contains([]string{"", "minimal", "standard", "privileged"}, policy.Profile)
}
