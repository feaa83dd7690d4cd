package session

import "github.com/sow/sow/manifest"

// Clashed reports that a watch has tried to merge these very versions, in vain, so that it need not fetch them again.
func (s *Session) Clashed(step manifest.Step) bool { return s.clashes[step.Path] == step }

// NoteClash records that the versions of a step cannot be merged.
func (s *Session) NoteClash(step manifest.Step) {
	if !s.Watching {
		return
	}
	if s.clashes == nil {
		s.clashes = map[string]manifest.Step{}
	}
	s.clashes[step.Path] = step
}
