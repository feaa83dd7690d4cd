package gitsync

import (
	"testing"

	"github.com/sow/sow/manifest"
)

func TestASubmoduleThatWasCheckedOutSinceTheScanIsStillAbsent(t *testing.T) {
	w := newWorld(t, `git init -q; git init -q sub; cd sub; echo 1 > x; git add x
		git -c user.name=t -c user.email=t@example.com commit -qm x; cd ..; git add sub`)
	withChild := func(name string, kind manifest.Kind) *manifest.Node {
		return manifest.Apply(nil, []manifest.Change{
			{Path: "sub", New: manifest.Entry{Kind: manifest.Dir}},
			{Path: "sub/" + name, New: manifest.Entry{Kind: kind}},
		})
	}
	base, scanned := withChild("x", manifest.File), withChild(".git", manifest.Opaque)
	changes := manifest.Diff(base, scanned)
	equal(t, "absences by the scan", len(AbsencesAt(w.local, base, scanned, changes)), 1)
	equal(t, "absences on disk", len(AbsencesAt(w.local, base, nil, changes)), 0)
}
