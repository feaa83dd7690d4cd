package undo_test

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/manifest"
)

func TestThinKeepsWhatWasMadeOnTheHost(t *testing.T) {
	log, since := undo.Open(t.TempDir()), time.Now()
	version := func(text string) manifest.Entry {
		return manifest.Entry{Kind: manifest.File, Size: 10, Hash: manifest.Sum([]byte(text))}
	}
	saved := map[string]string{}
	// Each pull replaces the first version with the second, where the remote has the third.
	for _, pull := range [][3]string{
		{"mine", "r1", "r1"}, {"r1", "r2", "r2"}, {"r2", "r3", "r3"}, {"edited", "merged", "r4"}, {"merged", "r5", "r5"}, {"r5", "r6", "r6"}, {"r6", "r7", "r7"},
	} {
		o, err := log.Start("pull")
		if err != nil {
			t.Fatal(err)
		}
		write := manifest.Change{Path: "f", Old: version(pull[0]), New: version(pull[1])}
		o.Writes, o.Perms, o.Baseline = []manifest.Change{write}, []uint16{0o644}, []manifest.Change{{Path: "f", New: version(pull[2])}}
		if saved[pull[0]], err = log.File(o, write.Reverse()), log.Put(o, false); err == nil {
			err = os.WriteFile(saved[pull[0]], nil, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := log.Thin(since, 20); err != nil {
		t.Fatal(err)
	}
	for text, path := range saved {
		if _, err := os.Stat(path); (err != nil) != slices.Contains([]string{"r1", "r2"}, text) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestThinKeepsAFileThatAPullOnlyRenamed(t *testing.T) {
	log, since := undo.Open(t.TempDir()), time.Now()
	mine := manifest.Entry{Kind: manifest.File, Size: 10, Hash: manifest.Sum([]byte("mine"))}
	theirs := manifest.Entry{Kind: manifest.File, Size: 10, Hash: manifest.Sum([]byte("theirs"))}
	var saved string
	for _, writes := range [][]manifest.Change{{{Path: "a", Old: mine}, {Path: "b", New: mine}}, {{Path: "b", Old: mine, New: theirs}}} {
		o, err := log.Start("pull")
		if err != nil {
			t.Fatal(err)
		}
		o.Writes, o.Baseline, o.Perms = writes, writes, make([]uint16, len(writes))
		if err := log.Put(o, false); err != nil {
			t.Fatal(err)
		}
		saved = log.File(o, writes[0].Reverse())
	}
	if err := errors.Join(os.WriteFile(saved, nil, 0o600), log.Thin(since, 0)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(saved); err != nil {
		t.Error(err)
	}
}
