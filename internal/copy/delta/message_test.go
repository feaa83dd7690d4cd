package delta

import (
	"reflect"
	"testing"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/manifest"
)

func file(size int64) manifest.Entry {
	return manifest.Entry{Kind: manifest.File, Size: size, Hash: manifest.Sum([]byte("x"))}
}

func encoded8(rs ...record) []byte {
	s := segment{records: rs, body: block.Compress(make([]byte, 8), block.Raw)}
	return s.encode()
}

func TestARecordMustLieWithinItsBlock(t *testing.T) {
	for name, message := range map[string][]byte{
		"past the end":           encoded8(record{Path: "a", New: file(9), form: whole, length: 9}),
		"a piece among others":   encoded8(record{Path: "a", New: file(8), form: piece, span: 8}, record{Path: "b"}),
		"a piece past its file":  encoded8(record{Path: "a", New: file(8), form: piece, at: 1, span: 8}),
		"a piece of other size":  encoded8(record{Path: "a", New: file(8), form: piece, span: 7}),
		"content for a deletion": encoded8(record{Path: "a", form: reference}),
		"a path that leaves":     encoded8(record{Path: "../a"}),
		"setuid":                 encoded8(record{Path: "a", New: file(0), Attrs: Attrs{HasPerm: true, Perm: 0o4755}}),
	} {
		if _, err := decodeSegment(message); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func FuzzSegment(f *testing.F) {
	f.Add(encoded8(
		record{Path: "a/b", New: file(3), form: whole, length: 3, Attrs: Attrs{HasMtime: true, Mtime: -1, HasPerm: true, Perm: 0o644}},
		record{Path: "a/c", New: file(99), form: patched, offset: 4, length: 4},
		record{Path: "d", New: manifest.Entry{Kind: manifest.Symlink, Target: "a"}},
	))
	f.Add(encoded8(record{Path: "large", New: file(1 << 30), form: chunked, at: 1 << 20, span: 1 << 20}))
	f.Fuzz(func(t *testing.T, message []byte) {
		s, err := decodeSegment(message)
		if err != nil {
			return
		}
		again, err := decodeSegment(s.encode())
		if err != nil || !reflect.DeepEqual(again.records, s.records) {
			t.Fatalf("%+v became %+v: %v", s.records, again.records, err)
		}
		for _, r := range s.records {
			if !manifest.ValidPath(r.Path) || r.offset < 0 || r.offset+r.length > s.body.Size {
				t.Fatalf("accepted %+v", r)
			}
		}
	})
}
