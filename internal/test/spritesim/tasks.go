package spritesim

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Leased reports whether a task keeps the named Sprite awake.
func (s *Server) Leased(name string) bool {
	sp := s.find(name)
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.leasedLocked()
}

func (sp *sprite) leasedLocked() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(sp.tasks)), time.Now().Before)
}

// serveTasks answers on /.sprite/api.sock, where a Sprite asks to be kept awake.
func (sp *sprite) serveTasks() (*http.Server, error) {
	dir, err := os.Open(sp.disk.run())
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	_ = os.Remove(filepath.Join(dir.Name(), "api.sock"))
	// The real path may be too long for a socket address.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/api.sock", dir.Fd())})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)

	mux := http.NewServeMux()
	mux.HandleFunc("DELETE /v1/tasks/{name}", func(w http.ResponseWriter, r *http.Request) {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		if time.Now().After(sp.tasks[r.PathValue("name")]) {
			replyError(w, http.StatusNotFound, "task not found")
			return
		}
		delete(sp.tasks, r.PathValue("name"))
		replyDone(w, nil)
	})
	mux.HandleFunc("PUT /v1/tasks/{name}", func(w http.ResponseWriter, r *http.Request) {
		var task struct{ Expire string }
		if !decode(w, r, &task) {
			return
		}
		if d, err := time.ParseDuration(task.Expire); err == nil && d > 0 && d <= time.Hour {
			sp.mu.Lock()
			defer sp.mu.Unlock()
			sp.tasks[r.PathValue("name")] = time.Now().Add(d)
		} else {
			replyError(w, http.StatusBadRequest, "expire must be a duration of at most 1h")
		}
	})
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	return server, nil
}
