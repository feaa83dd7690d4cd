package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sow/sow/manifest"
)

// everything has a field of each kind.
type everything struct {
	Small   uint8
	Large   uint64
	Signed  int64
	Flag    bool
	Hash    manifest.Hash
	Data    []byte
	Texts   []string
	Paths   []string
	Changes []manifest.Change
	Moves   []manifest.Move
}

func (e *everything) Code(c *Codec) {
	Uint(c, &e.Small)
	Uint(c, &e.Large)
	c.Int(&e.Signed)
	c.Bool(&e.Flag)
	c.Hash(&e.Hash)
	c.Bytes(&e.Data)
	c.Strings(&e.Texts)
	c.Paths(&e.Paths)
	c.Changes(&e.Changes)
	c.Moves(&e.Moves)
}

var sample = everything{
	Small: math.MaxUint8, Large: math.MaxUint64, Signed: math.MinInt64, Flag: true, Hash: manifest.Sum(nil), Data: []byte{0, 1},
	Texts: []string{"", "\xff\x00"}, Paths: []string{"a/b", "a/bc", "\xff\n"}, Moves: []manifest.Move{{From: "a", To: "b/c"}},
	Changes: []manifest.Change{
		{Path: "dir", New: manifest.Entry{Kind: manifest.Dir}},
		{Path: "dir/x", Old: manifest.Entry{Kind: manifest.Symlink, Target: "y"}, New: manifest.Entry{Kind: manifest.File, Exec: true, Size: 1, Hash: manifest.Sum([]byte("x"))}},
	},
}

func TestOnlyTheWholeEncodingDecodes(t *testing.T) {
	data := Append(nil, &sample)
	var got everything
	if err := Decode(data, &got); err != nil || !cmp.Equal(got, sample) {
		t.Fatal(err, cmp.Diff(sample, got))
	}
	for end := range data {
		if err := Decode(data[:end], new(everything)); !errors.Is(err, ErrMalformed) {
			t.Errorf("the first %d bytes: %v", end, err)
		}
	}
	data = append(data, 7)
	if err := Decode(data, new(everything)); !errors.Is(err, ErrMalformed) {
		t.Errorf("a byte too many: %v", err)
	}
	if rest, err := DecodePrefix(data, new(everything)); err != nil || !bytes.Equal(rest, []byte{7}) {
		t.Errorf("the rest is %v, %v", rest, err)
	}
}

func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	number := func(n uint64) []byte { return binary.AppendUvarint(nil, n) }
	path := func(path string) []byte { return manifest.AppendPath(nil, "", path) }
	decodePath := func(c *Codec) { c.Path(new(string)) }
	for name, c := range map[string]struct {
		data   []byte
		decode Func
	}{
		"a number past its type": {number(256), func(c *Codec) { Uint(c, new(uint8)) }},
		"a negative size":        {number(1 << 63), func(c *Codec) { Uint(c, new(int64)) }},
		"an endless number":      {bytes.Repeat([]byte{0xff}, 11), func(c *Codec) { Uint(c, new(uint64)) }},
		"a flag of two":          {number(2), func(c *Codec) { c.Bool(new(bool)) }},
		"a string not there":     {number(1 << 40), func(c *Codec) { c.String(new(string)) }},
		"a list not there":       {number(MaxItems), func(c *Codec) { c.Changes(new([]manifest.Change)) }},
		"too long a list":        {append(number(MaxItems+1), make([]byte, MaxItems+1)...), func(c *Codec) { c.Strings(new([]string)) }},
		"too large a file":       {manifest.AppendEntry(nil, manifest.Entry{Kind: manifest.File, Size: manifest.MaxSize + 1}), func(c *Codec) { c.Entry(new(manifest.Entry)) }},
		"too deep a path":        {path(strings.Repeat("a/", manifest.MaxDepth) + "a"), decodePath},
		"too long a name":        {path(strings.Repeat("a", manifest.MaxName+1)), decodePath},
		"too long a path":        {path(strings.Repeat(strings.Repeat("a", 1000)+"/", 17) + "a"), decodePath},
		"a path that climbs":     {path("a/../../b"), decodePath},
		"an absolute path":       {path("/a"), decodePath},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := Decode(c.data, c.decode)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrMalformed) || used > 1<<20 {
			t.Errorf("%s: %v, with %d bytes allocated", name, err, used)
		}
	}
}

func TestSharedPrefixesCannotExpandWithoutEnd(t *testing.T) {
	long := strings.Repeat(strings.Repeat("a", 1000)+"/", 16) + "a"
	data := manifest.AppendPath(manifest.AppendPath(nil, "", long), long, long)
	for spent, want := range map[int]error{0: nil, maxPathBytes - len(long): ErrMalformed} {
		err := Decode(data, Func(func(c *Codec) {
			c.pathBytes = spent
			c.Path(new(string))
			c.Path(new(string))
		}))
		if !errors.Is(err, want) {
			t.Errorf("after %d bytes of paths: %v", spent, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Append(nil, &sample))
	f.Add(Append(nil, new(everything)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second everything
		if Decode(data, &first) != nil {
			return
		}
		for _, path := range first.Paths {
			if !manifest.ValidPath(path) {
				t.Errorf("decoded the path %q", path)
			}
		}
		if err := Decode(Append(nil, &first), &second); err != nil || !cmp.Equal(first, second, cmpopts.EquateEmpty()) {
			t.Error(err, cmp.Diff(first, second))
		}
	})
}
