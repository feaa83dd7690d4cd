package gitsync

import "fmt"

// IndexKey returns a text that changes whenever what any of the repositories has staged does.
func (s State) IndexKey() (key string) {
	for _, repo := range s.Repos {
		key += fmt.Sprintln(repo.Index)
	}
	return key
}
