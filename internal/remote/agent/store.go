package agent

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/internal/state/store"
)

// sharedStores has, by state directory, the stores of the agents that run in this process.
// With one each, hundreds of them would each write a pack, and each read the indexes of all.
var sharedStores = struct {
	sync.Mutex
	inUse map[string]*sharedStore
}{inUse: map[string]*sharedStore{}}

type sharedStore struct {
	*store.Store
	users int
}

// shareStore returns this process's store for a state directory, up to date.
func shareStore(stateDir string) (_ *store.Store, release func()) {
	sharedStores.Lock()
	defer sharedStores.Unlock()
	shared := sharedStores.inUse[stateDir]
	if shared == nil {
		shared = &sharedStore{Store: openStore(stateDir)}
		sharedStores.inUse[stateDir] = shared
	}
	shared.users++
	shared.Refresh()
	return shared.Store, func() {
		sharedStores.Lock()
		defer sharedStores.Unlock()
		if shared.users--; shared.users == 0 {
			delete(sharedStores.inUse, stateDir)
		}
	}
}

// openStore returns the store that the agents with this state directory share.
func openStore(stateDir string) *store.Store {
	return store.Open(filepath.Join(stateDir, "remote", "store"))
}

// claimTrim reports whether no agent has begun a Trim just now. Each looks at all links,
// so of hundreds that end together, one is enough.
func claimTrim(stateDir string) bool {
	const pause = 10 * time.Second
	stamp := filepath.Join(stateDir, "remote", "trimmed")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < pause {
		return false
	}
	_ = os.WriteFile(stamp, nil, 0o600)
	return true
}

// Trim holds the agents' store to limit and their kept files to their bounds,
// and drops the state of workspaces that have been gone for a month.
func Trim(stateDir string, limit int64) {
	const grace = 30 * 24 * time.Hour
	openStore(stateDir).Trim(limit, nil)
	evictAll(context.Background(), stateDir, kept.MaxBytes)
	links, _ := os.ReadDir(linksDir(stateDir))
	for _, link := range links {
		dir := filepath.Join(linksDir(stateDir), link.Name())
		id, _, _ := readIdentity(filepath.Join(dir, identityFile))
		_, err := os.Stat(id.Root)
		if info, infoErr := link.Info(); os.IsNotExist(err) && infoErr == nil && time.Since(info.ModTime()) > grace {
			_ = os.RemoveAll(dir)
		}
	}
}
