package spritesim

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"
)

// record is the part of a Sprite that outlives the server.
type record struct {
	Info           info
	Environment    map[string]string
	Policies       map[string]json.RawMessage
	Checkpoints    []checkpoint
	NextCheckpoint int
	// Active is the checkpoint that the disk descends from. It cannot be deleted.
	Active string
}

type sprite struct {
	disk      disk
	idleAfter time.Duration
	tools     map[string]string

	mu sync.Mutex
	record
	retired    bool
	machine    *machine
	taskServer *http.Server
	sessions   map[*session]struct{}
	tasks      map[string]time.Time
	busyUntil  time.Time
	readyAt    time.Time
}

func (s *Server) newSprite(r record) *sprite {
	return &sprite{
		disk: s.disk(r.Info.Name), idleAfter: s.idleAfter, tools: s.tools, record: r,
		sessions: map[*session]struct{}{}, tasks: map[string]time.Time{},
	}
}

func (sp *sprite) saveLocked() error {
	data, err := json.Marshal(sp.record)
	if err != nil {
		return err
	}
	staged := sp.disk.record() + ".new"
	if err := os.WriteFile(staged, data, 0o600); err != nil {
		return err
	}
	return os.Rename(staged, sp.disk.record())
}

func (sp *sprite) runningLocked() bool {
	for s := range sp.sessions {
		if s.connected.Err() == nil || s.active(sp.idleAfter) {
			return true
		}
	}
	return sp.leasedLocked() || time.Now().Before(sp.busyUntil)
}

func (sp *sprite) describe() info {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	described := sp.Info
	switch {
	case sp.runningLocked():
		described.Status = "running"
	case sp.machine != nil:
		described.Status = "warm"
	default:
		described.Status = "cold"
	}
	return described
}

// wake counts as activity, and reports whether the Sprite is ready.
func (sp *sprite) wake(slow bool) bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	now := time.Now()
	if slow && !sp.runningLocked() {
		sp.readyAt = now.Add(wakeDelay)
	}
	sp.busyUntil = now.Add(sp.idleAfter)
	if now.Before(sp.readyAt) {
		// A waking Sprite stays up for the client that was told to come back.
		sp.busyUntil = sp.busyUntil.Add(2 * time.Second)
		return false
	}
	return true
}

func (sp *sprite) sleep(cold bool) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.sleepLocked(cold)
}

func (sp *sprite) sleepLocked(cold bool) {
	for s := range sp.sessions {
		s.disconnect()
	}
	clear(sp.sessions)
	clear(sp.tasks)
	sp.busyUntil = time.Time{}
	if cold && sp.machine != nil {
		sp.machine.halt()
		_ = sp.taskServer.Close()
		sp.machine = nil
	}
}

// retire ends the Sprite's processes for good.
func (sp *sprite) retire() {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.retired = true
	sp.sleepLocked(true)
}

// launch starts the session's command, booting the Sprite if it is cold.
func (sp *sprite) launch(s *session, c command) (*process, error) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.retired {
		return nil, errors.New("the sprite is gone")
	}
	if sp.machine == nil {
		if err := sp.disk.install(sp.tools); err != nil {
			return nil, err
		}
		m, err := boot(sp.disk)
		if err != nil {
			return nil, err
		}
		if sp.taskServer, err = sp.serveTasks(); err != nil {
			m.halt()
			return nil, err
		}
		sp.machine = m
	}
	if c.Env == nil {
		c.Env = []string{"HOME=" + home, "USER=sprite", "LOGNAME=sprite", "SHELL=/bin/sh", "LANG=C.UTF-8", "PATH=" + searchPath}
		for key, value := range sp.Environment {
			c.Env = append(c.Env, key+"="+value)
		}
	}
	p, err := sp.machine.start(c)
	if err == nil {
		sp.sessions[s] = struct{}{}
	}
	return p, err
}

func (sp *sprite) forget(s *session) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if _, listed := sp.sessions[s]; listed {
		delete(sp.sessions, s)
		sp.busyUntil = time.Now().Add(sp.idleAfter)
	}
}
