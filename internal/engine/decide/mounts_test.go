package decide_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/fs/identity"
)

func TestMounts(t *testing.T) {
	// A word is a path, and then a digit that stands for the volume.
	mounts := func(words string) (all []identity.Mount) {
		for word := range strings.FieldsSeq(words) {
			all = append(all, identity.Mount{Path: word[:1], File: identity.File{Inode: 2, Birth: int64(word[1])}})
		}
		return all
	}
	for _, row := range []struct {
		name, known, now           string
		accept                     bool
		gone, replaced, remembered string
	}{
		{name: "still there", known: "v1", now: "v1", remembered: "v"},
		{name: "gone", known: "v1", gone: "v", remembered: "v"},
		{name: "gone for good", known: "v1", accept: true, replaced: "v"},
		{name: "gone, with nothing carried", known: "e1 i2"},
		{name: "another volume", known: "v1", now: "v2", replaced: "v", remembered: "v"},
		{name: "a new one hides files", now: "v1", replaced: "v", remembered: "v"},
		{name: "a new one hides nothing", now: "e1", remembered: "e"},
		{name: "moved", known: "v1", now: "w1", remembered: "w"},
	} {
		got := decide.Mounts(mounts(row.known), mounts(row.now), tree("v/a=1 e=dir"), row.accept)
		equal(t, row.name+": gone", strings.Join(got.Gone, " "), row.gone)
		equal(t, row.name+": replaced", strings.Join(got.Replaced, " "), row.replaced)
		equal(t, row.name+": known", join(got.Known, func(m identity.Mount) string { return m.Path }), row.remembered)
	}
}
