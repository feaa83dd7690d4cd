package tree

import (
	"strings"
	"sync"
)

// pathSet is a set of paths, as a tree. The nil set stands for everything.
type pathSet struct {
	below map[string]*pathSet
	// deep includes all that lies below this path.
	deep bool
}

func (s *pathSet) add(path string, deep bool) {
	for name := range strings.SplitSeq(path, "/") {
		if s.deep || name == "" {
			break
		}
		if s.below == nil {
			s.below = map[string]*pathSet{}
		}
		if s.below[name] == nil {
			s.below[name] = new(pathSet)
		}
		s = s.below[name]
	}
	if deep {
		s.deep, s.below = true, nil
	}
}

// child returns the part of s below name, and whether name is in s at all.
func (s *pathSet) child(name string) (*pathSet, bool) {
	if s == nil || s.deep {
		return nil, true
	}
	child, ok := s.below[name]
	if ok && child.deep {
		return nil, true
	}
	return child, ok
}

// events holds what has happened in a watched workspace since its last scan.
type events struct {
	mu sync.Mutex
	// touched is nil while nothing is known, and the next scan must look at everything.
	touched *pathSet
	watched bool
}

// SetWatched says whether every change to the workspace is being reported to
// [Workspace.Touch]. While it is, a scan that follows events looks only there.
func (w *Workspace) SetWatched(watched bool) {
	w.events.mu.Lock()
	defer w.events.mu.Unlock()
	w.events.watched, w.events.touched = watched, nil
}

// Touch reports that path, or something below it, may have changed. "" is the whole workspace.
func (w *Workspace) Touch(path string) {
	w.events.mu.Lock()
	defer w.events.mu.Unlock()
	if path == "" {
		w.events.touched = nil
	} else if w.events.touched != nil {
		w.events.touched.add(path, true)
	}
}

// take returns where a scan must look, and starts collecting for the next.
func (e *events) take() *pathSet {
	e.mu.Lock()
	defer e.mu.Unlock()
	touched := e.touched
	if e.watched {
		e.touched = new(pathSet)
	}
	return touched
}
