package tree

import "testing"

func TestAnEventCountsForAnySpellingOfItsName(t *testing.T) {
	for _, names := range [][2]string{{"e\u0301", "é"}, {"é", "e\u0301"}, {"Name", "nAME"}} {
		touched := new(pathSet)
		touched.add(names[0], false)
		if _, due := touched.child(names[1]); !due {
			t.Errorf("an event for %+q is none for %+q", names[0], names[1])
		}
	}
}
