package registry

import (
	"cmp"
	"slices"
	"time"
)

// RetiredFor is how long a retired link is kept.
const RetiredFor = 30 * 24 * time.Hour

// Current returns the names of the links that a command means if it names none:
// those that are not retired, or if all are, the last one to retire.
func (w Workspace) Current() []string {
	names := w.Names()
	if len(names) < 2 {
		return names
	}
	var retired []*Link
	names = slices.DeleteFunc(names, func(name string) bool {
		l, err := w.Load(name)
		if err == nil && l.Retired != 0 {
			retired = append(retired, l)
		}
		return err == nil && l.Retired != 0
	})
	if len(names) > 0 {
		return names
	}
	return []string{slices.MaxFunc(retired, func(a, b *Link) int { return cmp.Compare(a.Retired, b.Retired) }).Name}
}

// SeveralCurrent reports whether [Workspace.Current] has more than one name. It stops at the second.
func (w Workspace) SeveralCurrent() bool {
	current := 0
	for name := range w.names {
		if l, err := w.Load(name); err != nil || l.Retired == 0 {
			current++
		}
		if current > 1 {
			return true
		}
	}
	return false
}

// ChooseCurrent is [Workspace.Choose], but an empty choice passes over retired links.
func (w Workspace) ChooseCurrent(choice string) (string, error) {
	if choice == "" {
		if current := w.Current(); len(current) == 1 {
			return current[0], nil
		}
	}
	return w.Choose(choice)
}
