package gitsync

// LastShared returns the commit at which both sides of a repository last stood, or "".
// dir leads from the workspace to the repository, and is "." for its own.
func (m *Memory) LastShared(dir string) string {
	if dir == "." {
		dir = ""
	}
	if !m.knows(dir) {
		return ""
	}
	return m.of(dir).head
}
