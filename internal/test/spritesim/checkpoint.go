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
	Auto    bool      `json:"is_auto,omitempty"`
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
		sp.NextCheckpoint++
		return id, sp.takeLocked(checkpoint{ID: id, Comment: in.Comment})
	})
}

// AutoCheckpoint takes a checkpoint of the named Sprite as the service does by itself, and returns its id.
func (s *Server) AutoCheckpoint(name string) (string, error) {
	sp := s.find(name)
	sp.mu.Lock()
	defer sp.mu.Unlock()
	id := fmt.Sprintf("auto-%d", time.Now().UnixNano())
	return id, sp.takeLocked(checkpoint{ID: id, Auto: true})
}

func (sp *sprite) takeLocked(c checkpoint) error {
	if err := copyTree(sp.disk.home(), sp.disk.checkpoint(c.ID)); err != nil {
		return err
	}
	c.Created = time.Now().UTC().Truncate(time.Second)
	sp.Checkpoints, sp.Active = append(sp.Checkpoints, c), c.ID
	return sp.saveLocked()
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
	if s.has(LateRestore) && !s.has(CheckpointError) {
		s.restoreLate(w, sp, id)
		return
	}
	s.stream(w, "Restoring checkpoint", func() (string, error) { return id, sp.restore(id) })
	if _, unheard := w.(muted); s.has(OpenRestoreStream) && !unheard {
		<-r.Context().Done()
	}
}

// restoreLate answers first. Until it restores, the Sprite serves its old disk.
func (s *Server) restoreLate(w http.ResponseWriter, sp *sprite, id string) {
	s.mu.Lock()
	s.restores++
	verdict := s.restores%2 == 0
	s.mu.Unlock()
	emit(w, event{Type: "info", Data: "Restoring checkpoint"})
	if verdict {
		emit(w, event{Type: "complete", Data: "Restore started"})
	}
	s.work.Go(func() {
		time.Sleep(restoreDelay)
		_ = sp.restore(id) // Nobody is left to tell.
	})
}

func (sp *sprite) restore(id string) error {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	staged := sp.disk.join("restoring")
	if err := copyTree(sp.disk.checkpoint(id), staged); err != nil {
		return err
	}
	sp.sleepLocked(true)
	if err := removeTree(sp.disk.home()); err != nil {
		return err
	}
	sp.Active = id
	return errors.Join(os.Rename(staged, sp.disk.home()), sp.saveLocked())
}

func (sp *sprite) indexLocked(id string) int {
	return slices.IndexFunc(sp.Checkpoints, func(c checkpoint) bool { return c.ID == id })
}

func (s *Server) listCheckpoints(w http.ResponseWriter, r *http.Request, sp *sprite) {
	odd := s.has(OddLists)
	sp.mu.Lock()
	defer sp.mu.Unlock()
	list := append(slices.Clone(sp.Checkpoints), checkpoint{ID: "Current", Created: time.Now().UTC()})
	if r.URL.Query().Get("includeAuto") != "true" {
		list = slices.DeleteFunc(list, func(c checkpoint) bool { return c.Auto })
	}
	if odd {
		for i := range list {
			list[i].Created = sp.Info.CreatedAt.Add(-time.Duration(i) * time.Second)
		}
	}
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
