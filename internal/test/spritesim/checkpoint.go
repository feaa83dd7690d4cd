package spritesim

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"
)

type checkpoint struct {
	ID      string    `json:"id"`
	Created time.Time `json:"create_time"`
	Comment string    `json:"comment,omitempty"`
}

type event struct {
	Type  string    `json:"type"`
	Data  string    `json:"data,omitempty"`
	Error string    `json:"error,omitempty"`
	Time  time.Time `json:"time"`
}

func emit(w http.ResponseWriter, e event) {
	e.Time = time.Now().UTC()
	_ = json.NewEncoder(w).Encode(e)
	_ = http.NewResponseController(w).Flush()
}

// stream answers 200, runs work, and reports its outcome as NDJSON.
func (s *Server) stream(w http.ResponseWriter, opening string, work func() (id string, err error)) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	emit(w, event{Type: "info", Data: opening})
	id, err := "", errors.New("the storage backend is unavailable")
	if !s.has(CheckpointError) {
		id, err = work()
	}
	if err != nil {
		emit(w, event{Type: "error", Error: err.Error()})
		return
	}
	emit(w, event{Type: "info", Data: "  ID: " + id})
	emit(w, event{Type: "complete", Data: "Checkpoint " + id + " is active"})
}

func (s *Server) checkpoint(w http.ResponseWriter, r *http.Request, sp *sprite) {
	var in struct{ Comment string }
	if r.ContentLength != 0 && !decode(w, r, &in) {
		return
	}
	s.stream(w, "Creating checkpoint", func() (string, error) {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		id := fmt.Sprintf("v%d", sp.NextCheckpoint)
		if err := copyTree(sp.disk.home(), sp.disk.checkpoint(id)); err != nil {
			return "", err
		}
		sp.NextCheckpoint++
		sp.Checkpoints, sp.Active = append(sp.Checkpoints, checkpoint{id, time.Now().UTC(), in.Comment}), id
		return id, sp.saveLocked()
	})
}

func (s *Server) restore(w http.ResponseWriter, r *http.Request, sp *sprite) {
	id := r.PathValue("id")
	sp.mu.Lock()
	known := sp.indexLocked(id) >= 0
	sp.mu.Unlock()
	if !known {
		replyError(w, http.StatusNotFound, "checkpoint not found")
		return
	}
	s.stream(w, "Restoring checkpoint", func() (string, error) {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		staged := sp.disk.join("restoring")
		if err := copyTree(sp.disk.checkpoint(id), staged); err != nil {
			return "", err
		}
		sp.sleepLocked(true)
		if err := removeTree(sp.disk.home()); err != nil {
			return "", err
		}
		sp.Active = id
		return id, errors.Join(os.Rename(staged, sp.disk.home()), sp.saveLocked())
	})
	if _, unheard := w.(muted); s.has(OpenRestoreStream) && !unheard {
		<-r.Context().Done()
	}
}

func (sp *sprite) indexLocked(id string) int {
	return slices.IndexFunc(sp.Checkpoints, func(c checkpoint) bool { return c.ID == id })
}

func listCheckpoints(w http.ResponseWriter, _ *http.Request, sp *sprite) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	list := append(slices.Clone(sp.Checkpoints), checkpoint{ID: "Current", Created: time.Now().UTC()})
	slices.Reverse(list)
	reply(w, http.StatusOK, list)
}

func deleteCheckpoint(w http.ResponseWriter, r *http.Request, sp *sprite) {
	id := r.PathValue("id")
	sp.mu.Lock()
	defer sp.mu.Unlock()
	switch i := sp.indexLocked(id); {
	case i < 0:
		replyError(w, http.StatusNotFound, "checkpoint not found")
	case id == sp.Active:
		replyError(w, http.StatusConflict, "cannot delete the active checkpoint")
	default:
		sp.Checkpoints = slices.Delete(sp.Checkpoints, i, i+1)
		replyDone(w, errors.Join(sp.saveLocked(), removeTree(sp.disk.checkpoint(id))))
	}
}
