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

// WrittenThere returns the files that the remote has committed or staged since the
// sides last stood together. It fetches nothing, and takes a round trip for each repository that has any.
func (l *Link) WrittenThere() (paths []string, err error) {
	for _, local := range l.Local.Repos {
		remote, ok := l.Remote.own(local.Path)
		since := l.Memory.LastShared(local.Path)
		if !ok || since == "" || !l.SharesHistory() || remote.Head == since && remote.Index == local.Index {
			continue
		}
		var a report
		if err := l.ask(header{verbInspect, local.Path}, &inspection{since: since}, &a); err != nil {
			return nil, err
		}
		for _, path := range a.written {
			paths = append(paths, under(local.Path, path))
		}
	}
	return paths, nil
}
