package session

import (
	"cmp"
	"os"
	"strings"

	"github.com/sow/sow/internal/copy/cache/bucket"
	"github.com/sow/sow/internal/engine/report"
)

// Cache returns the link's way to its cache, or nil if it has none. A project's files never name one.
func (s *Session) Cache(now Snapshot) (*bucket.Supply, error) {
	setting := strings.TrimSpace(cmp.Or(now.Link.Settings.Cache, os.Getenv("SOW_CACHE")))
	if setting == "" || setting == bucket.None {
		return nil, nil
	}
	b, err := s.Host.Buckets.Open(setting, s.Host.CacheDir())
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.supply == nil || s.supply.Bucket != b {
		s.supply = &bucket.Supply{Bucket: b}
	}
	return s.supply, nil
}

// reportCache adds what the cache has done since the last operation, which may be to supply a command's agent.
func (s *Session) reportCache(result *report.Draft) {
	s.mu.Lock()
	supply := s.supply
	s.mu.Unlock()
	if supply != nil {
		use, notes := supply.Drain()
		result.Cache, result.Notes = use, append(result.Notes, notes...)
	}
}
