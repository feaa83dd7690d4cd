package gitsync

// A commit that changes a path which either side has not checked out must wait. Its files cannot
// travel, so one side's file, or the baseline, would stay stale beneath a HEAD that has moved on.

// absenceOver returns the absence, on either side, that a path of the workspace lies in.
func (l *Link) absenceOver(path string) (Absence, bool) {
	if absence, ok := l.LocalAbsences.Over(path); ok {
		return absence, true
	}
	return l.RemoteAbsences.Over(path)
}

// absenceOf returns the absence that ch must wait for. The removal of a submodule need not wait, as it ends the absence.
func (p pair) absenceOf(ch change) (Absence, bool) {
	if ch.ofSubmodule() && !ch.writes() {
		return Absence{}, false
	}
	return p.link.absenceOver(p.inWorkspace(ch.path))
}

// firstAbsence returns an absence that one of changes must wait for.
func (p pair) firstAbsence(changes []change) (Absence, bool) {
	for _, ch := range changes {
		if absence, ok := p.absenceOf(ch); ok {
			return absence, true
		}
	}
	return Absence{}, false
}

// needCheckedOut refuses a switch that changes a frozen path. A single file among lacked, the
// receiver's absences, is taken out of those instead: the switch gives it the sender's.
func (p pair) needCheckedOut(switched []change, lacked Absences) {
	for _, ch := range filter(switched, change.isFile) {
		delete(lacked, p.inWorkspace(ch.path))
	}
	if absence, ok := p.firstAbsence(switched); ok {
		p.refuse("git_not_carried", absence.String()+", and the switch would change it",
			absence.Remedy(p.link.Root)+", then run the same command again")
	}
}

// Absence returns one that the join must wait for.
func (j *Join) Absence() (Absence, bool) {
	for _, leg := range j.legs {
		conflicts := transform(leg.conflictedPaths(), func(path string) change { return change{path: path} })
		if absence, ok := leg.firstAbsence(append(conflicts, leg.changes...)); ok {
			return absence, true
		}
	}
	return Absence{}, false
}
