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

// WrittenThere returns the files that the remote has committed or staged since the sides last stood together.
// It fetches nothing. It takes a round trip if there may be any, unless a [Link.Inventory] has just told of them.
func (l *Link) WrittenThere() (paths []string, err error) {
	q := census{writtenOnly: true}
	for _, local := range l.Local.Repos {
		if since := l.writtenSince(local); since != "" {
			q.carried = append(q.carried, knownCommits{path: local.Path, since: since})
		}
	}
	if l.holdings == nil && len(q.carried) > 0 {
		if err := l.ask(header{verb: verbInventory}, &q, &l.holdings); err != nil {
			return nil, err
		}
	}
	for _, h := range l.holdings {
		paths = append(paths, transform(h.written, func(path string) string { return under(h.path, path) })...)
	}
	return paths, nil
}

// writtenSince returns the commit that the remote's index is to be compared with, or "" if that can show nothing of its own.
func (l *Link) writtenSince(local RepoState) string {
	remote, ok := l.Remote.own(local.Path)
	since := l.Memory.LastShared(local.Path)
	if !ok || !l.SharesHistory() || remote.Head == since && remote.Index == local.Index {
		return ""
	}
	return since
}
