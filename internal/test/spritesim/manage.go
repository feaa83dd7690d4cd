package spritesim

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxPage = 50

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,53}[a-z0-9]$`)

type info struct {
	ID           string          `json:"id"`
	Name         string          `json:"name"`
	Organization string          `json:"organization"`
	Status       string          `json:"status"`
	Labels       []string        `json:"labels,omitempty"`
	Runtime      string          `json:"runtime,omitempty"`
	Config       json.RawMessage `json:"config,omitempty"`
	CreatedAt    time.Time       `json:"created_at"`
	UpdatedAt    time.Time       `json:"updated_at"`
}

// load finds the Sprites that an earlier server left in the directory.
func (s *Server) load() error {
	entries, err := os.ReadDir(filepath.Join(s.dir, "sprites"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := s.disk(entry.Name()).record()
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var r record
		if err == nil {
			err = json.Unmarshal(data, &r)
		}
		if err != nil {
			return fmt.Errorf("load %s: %w", path, err)
		}
		s.sprites[r.Info.Name] = s.newSprite(r)
	}
	return nil
}

func (s *Server) find(name string) *sprite {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sprites[name]
}

// all returns the Sprites in order of name.
func (s *Server) all() (sorted []*sprite) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.sprites)) {
		sorted = append(sorted, s.sprites[name])
	}
	return sorted
}

func (s *Server) create(w http.ResponseWriter, r *http.Request) {
	var in struct {
		info
		Environment map[string]string `json:"environment"`
	}
	if !decode(w, r, &in) {
		return
	}
	if !validName.MatchString(in.Name) {
		replyError(w, http.StatusBadRequest, "invalid sprite name")
		return
	}
	now := time.Now().UTC()
	in.ID, in.Organization, in.CreatedAt, in.UpdatedAt = "sprite-"+strings.ToLower(rand.Text()), "simulator", now, now
	sp := s.newSprite(record{Info: in.info, Environment: in.Environment, Policies: map[string]json.RawMessage{}})

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sprites[in.Name] != nil {
		replyError(w, http.StatusConflict, "a sprite with this name already exists")
		return
	}
	if err := errors.Join(sp.disk.format(), sp.saveLocked()); err != nil {
		replyDone(w, err)
		return
	}
	s.sprites[in.Name] = sp
	reply(w, http.StatusCreated, sp.describe())
}

// list gives only the fields that the real service is sure to give: no labels and no status.
func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	type entry struct {
		Name      string    `json:"name"`
		Org       string    `json:"org_slug"`
		UpdatedAt time.Time `json:"updated_at"`
	}
	page := struct {
		Sprites []entry `json:"sprites"`
		HasMore bool    `json:"has_more"`
		Next    string  `json:"next_continuation_token,omitempty"`
	}{Sprites: []entry{}}
	query := r.URL.Query()
	size, err := strconv.Atoi(query.Get("max_results"))
	if err != nil || size < 1 || size > maxPage {
		size = maxPage
	}
	for _, sp := range s.all() {
		i := sp.describe()
		if !strings.HasPrefix(i.Name, query.Get("prefix")) || i.Name <= query.Get("continuation_token") {
			continue
		}
		if len(page.Sprites) == size {
			page.HasMore, page.Next = true, page.Sprites[size-1].Name
			break
		}
		page.Sprites = append(page.Sprites, entry{i.Name, i.Organization, i.UpdatedAt})
	}
	page.HasMore = page.HasMore || s.has(OddLists)
	reply(w, http.StatusOK, page)
}

func (s *Server) get(w http.ResponseWriter, _ *http.Request, sp *sprite) {
	reply(w, http.StatusOK, sp.describe())
}

func (s *Server) update(w http.ResponseWriter, r *http.Request, sp *sprite) {
	var in struct {
		Labels []string `json:"labels"`
		Clear  bool     `json:"clear_labels"`
	}
	if !decode(w, r, &in) {
		return
	}
	sp.mu.Lock()
	if in.Clear || len(in.Labels) > 0 {
		sp.Info.Labels = in.Labels
	}
	sp.Info.UpdatedAt = time.Now().UTC()
	err := sp.saveLocked()
	sp.mu.Unlock()
	if err != nil {
		replyDone(w, err)
		return
	}
	s.get(w, r, sp)
}

func (s *Server) destroy(w http.ResponseWriter, r *http.Request, sp *sprite) {
	sp.retire()
	// The name stays taken until its directory is gone.
	err := removeTree(string(sp.disk))
	s.mu.Lock()
	delete(s.sprites, r.PathValue("name"))
	s.mu.Unlock()
	replyDone(w, err)
}
