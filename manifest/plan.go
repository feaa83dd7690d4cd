package manifest

// Action is what a three-way plan decides for one changed path.
type Action uint8

// The actions.
const (
	// Take applies the change: the receiver still holds the base's version.
	Take Action = iota
	// Agree only advances the base: the receiver made the same change.
	Agree
	// Clash is a conflict: the receiver changed the path, or what it depends on, in another way.
	Clash
	// Skip leaves the path alone, because it is opaque on one side.
	Skip
)

// Step is one change of the sender's, and the decision on it.
type Step struct {
	Change
	// Have is the receiver's version.
	Have   Entry
	Action Action
}

// Plan decides each of the sender's sorted changes against the receiver's tree,
// which need only be accurate at their paths.
func Plan(changes []Change, receiver *Node) []Step {
	steps := make([]Step, len(changes))
	for i, c := range changes {
		s := Step{Change: c, Have: receiver.At(c.Path)}
		switch {
		case c.New.Kind == Opaque || s.Have.Kind == Opaque:
			s.Action = Skip
		case s.Have.Same(c.New):
			s.Action = Agree
		case !s.Have.Same(c.Old) || obstructed(c, changes, receiver):
			s.Action = Clash
		}
		steps[i] = s
	}
	return steps
}

// obstructed reports a file against a directory: the receiver has a file above
// c's path, or entries below it, that the changes do not take away.
func obstructed(c Change, changes []Change, receiver *Node) bool {
	if c.New.Kind == Absent {
		return false
	}
	cleared := func(path string, n *Node) bool {
		i, changed := Search(changes, path)
		return changed && changes[i].Old.Same(n.Value())
	}
	for dir := range Ancestors(c.Path) {
		if n := receiver.Find(dir); n != nil {
			if n.Kind != Dir && !cleared(dir, n) {
				return true
			}
			break
		}
	}
	if c.RemovesDir() {
		for path, n := range receiver.Find(c.Path).All() {
			if !cleared(c.Path+"/"+path, n) {
				return true
			}
		}
	}
	return false
}
