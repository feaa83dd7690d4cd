package ledger

import (
	"slices"
	"testing"

	"github.com/sow/sow/manifest"
)

func TestAKilledRunAdvancesOnlyWhatItWrote(t *testing.T) {
	file := func(content string) manifest.Entry {
		return manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum([]byte(content))}
	}
	dir := manifest.Entry{Kind: manifest.Dir}
	changes := []manifest.Change{
		{Path: "done", Old: file("old"), New: file("new")},
		{Path: "edited", Old: file("old"), New: file("new")},
		{Path: "halfway", Old: file("old"), New: dir},
		{Path: "halfway/inside", New: file("new")},
		{Path: "merged", Old: file("old"), New: file("theirs")},
		{Path: "removed", Old: file("old")},
		{Path: "untouched", Old: file("old"), New: file("new")},
	}
	writes := map[string]manifest.Change{}
	for _, c := range changes {
		writes[c.Path] = c
	}
	writes["merged"] = manifest.Change{Path: "merged", Old: file("ours"), New: file("both")}
	disk := map[string]manifest.Entry{"done": file("new"), "edited": file("mine"), "merged": file("both"), "untouched": file("old")}
	got := reached(changes, writes,
		func(path string) manifest.Entry { return disk[path] },
		func(write manifest.Change) bool { return disk[write.Path].Same(write.New) })
	want := []manifest.Change{
		{Path: "done", Old: file("old"), New: file("new")},
		{Path: "halfway", Old: file("old")},
		{Path: "merged", Old: file("old"), New: file("theirs")},
		{Path: "removed", Old: file("old")},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
