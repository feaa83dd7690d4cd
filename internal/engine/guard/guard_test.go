package guard

import (
	"fmt"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

func TestDecide(t *testing.T) {
	purposes := []Purpose{{Seed: true, Sends: true}, {Sends: true}, {}, {Adopt: true}}
	files := protocol.Files
	// Each row gives the action of a seed, a push, a pull, and a pull that adopts.
	for name, row := range map[string]struct {
		facts Facts
		want  [4]Action
	}{
		"in step":      {Facts{Contents: files, Lineage: Current, Stored: true, HasFiles: true}, [4]Action{Proceed, Proceed, Proceed, Proceed}},
		"both empty":   {Facts{Contents: protocol.Nothing, Lineage: Current, Stored: true}, [4]Action{Proceed, Proceed, Proceed, Proceed}},
		"restored":     {Facts{Contents: files, Lineage: Earlier, Stored: true, HasFiles: true}, [4]Action{Rewind, Rewind, Rewind, Rewind}},
		"emptied":      {Facts{Contents: protocol.OnlyGit, Lineage: Current, Stored: true, HasFiles: true}, [4]Action{Fill, Proceed, Proceed, Proceed}},
		"new, missing": {Facts{Contents: protocol.NoRoot}, [4]Action{Fill, RefuseMissing, RefuseMissing, RefuseMissing}},
		"recreated":    {Facts{Contents: protocol.Nothing, Stored: true, HasFiles: true}, [4]Action{Fill, RefuseMissing, RefuseMissing, Adopt}},
		"new, in use":  {Facts{Contents: files}, [4]Action{RefuseOccupied, RefuseOccupied, RefuseOccupied, Adopt}},
		"new, someone else's repository": {
			Facts{Contents: protocol.OnlyGit}, [4]Action{RefuseOccupied, RefuseOccupied, RefuseOccupied, Adopt},
		},
		"swapped": {Facts{Contents: files, Stored: true, HasFiles: true}, [4]Action{RefuseReplaced, RefuseReplaced, RefuseReplaced, Adopt}},
		"ahead of the journal": {
			Facts{Contents: files, Lineage: Foreign, Stored: true, HasFiles: true}, [4]Action{RefuseForeign, RefuseForeign, RefuseForeign, Adopt},
		},
		"seed killed before the claim": {
			Facts{Contents: protocol.NoRoot, Stored: true, Interrupted: true}, [4]Action{Fill, Fill, RefuseMissing, RefuseMissing},
		},
		"seed killed before its first file": {
			Facts{Contents: protocol.Nothing, Lineage: Current, Seeding: true, Stored: true, Interrupted: true},
			[4]Action{Fill, Fill, RefuseUnfinished, ResumeSeed},
		},
		"seed killed halfway": {
			Facts{Contents: files, Lineage: Current, Seeding: true, Stored: true, Interrupted: true},
			[4]Action{ResumeSeed, ResumeSeed, RefuseUnfinished, ResumeSeed},
		},
	} {
		for i, purpose := range purposes {
			got := Decide(row.facts, purpose)
			if got != row.want[i] {
				t.Errorf("%s, %+v: action %d, want %d", name, purpose, got, row.want[i])
			}
			if refusal := (Ends{}).Refusal(got); (refusal != nil) != (got >= RefuseUnfinished) {
				t.Errorf("%s, %+v: the action %d has the refusal %v", name, purpose, got, refusal)
			}
		}
	}
}

func TestRemovals(t *testing.T) {
	file := func(i int) manifest.Entry {
		return manifest.Entry{Kind: manifest.File, Size: 1, Hash: manifest.Sum([]byte{byte(i)})}
	}
	for name, row := range map[string]struct {
		files, removed, renamed, earlier int
		suspect, refused                 bool
	}{
		"half":                        {files: 40, removed: 20},
		"over half":                   {files: 40, removed: 21, refused: true},
		"all of a few":                {files: 9, removed: 9},
		"all of a few, under a doubt": {files: 9, removed: 9, suspect: true, refused: true},
		"all, by renames":             {files: 40, removed: 40, renamed: 40},
		"over half, with earlier":     {files: 20, removed: 1, earlier: 20, refused: true},
		"earlier ones alone":          {files: 20, earlier: 100},
	} {
		var all, changes []manifest.Change
		for i := range row.files {
			all = append(all, manifest.Change{Path: fmt.Sprintf("a%02d", i), New: file(i)})
		}
		for _, c := range all[:row.removed] {
			changes = append(changes, c.Reverse())
		}
		for i := range row.renamed {
			changes = append(changes, manifest.Change{Path: fmt.Sprintf("b%02d", i), New: file(i)})
		}
		err := Removals{Baseline: manifest.Apply(manifest.Empty(), all), Changes: changes, Earlier: row.earlier, Suspect: row.suspect}.Check()
		if fault.Is(err, link.CodeMassDeletion) != row.refused {
			t.Errorf("%s: %v", name, err)
		}
	}
}
