package manifest

// Renames finds the new files among sorted changes that are removed ones under another name,
// and returns each one's old path by its new. Empty files are not paired.
func Renames(changes []Change) map[string]string {
	removed := map[Entry][]string{}
	for _, c := range changes {
		if c.Old.Kind == File && c.Old.Size > 0 && c.New.Kind == Absent {
			removed[c.Old] = append(removed[c.Old], c.Path)
		}
	}
	renames := map[string]string{}
	for _, c := range changes {
		if from := removed[c.New]; len(from) > 0 && c.Old.Kind == Absent {
			renames[c.Path], removed[c.New] = from[0], from[1:]
		}
	}
	return renames
}
