package undo

import "slices"

// HoldsWork reports whether dropping the log could lose something: the means
// to undo an operation, or a version that was saved from a remote's kept data.
func (l *Log) HoldsWork() bool {
	operations, err := l.All()
	return err != nil || slices.ContainsFunc(operations, func(o *Operation) bool { return o.Undoable() || len(o.Saved) > 0 })
}
