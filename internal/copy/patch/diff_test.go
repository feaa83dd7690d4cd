package patch

import (
	"bytes"
	"fmt"
	"go/build"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func sourceFile(tb testing.TB) []byte {
	data, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", "net", "http", "server.go"))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// editLines inserts, deletes, replaces or moves lines, and counts the new bytes.
func editLines(rng *rand.Rand, text []byte, edits int) (edited []byte, added int) {
	lines := bytes.SplitAfter(text, []byte("\n"))
	for range edits {
		at, line := rng.IntN(len(lines)-20), fmt.Appendf(nil, "\tv%x := next(%d)\n", rng.Uint32(), rng.Uint32())
		switch rng.IntN(4) {
		case 0:
			lines, added = slices.Insert(lines, at, line), added+len(line)
		case 1:
			lines[at], added = line, added+len(line)
		case 2:
			lines = slices.Delete(lines, at, at+3)
		default:
			moved := slices.Clone(lines[at : at+20])
			lines = slices.Delete(lines, at, at+20)
			lines = slices.Insert(lines, rng.IntN(len(lines)), moved...)
		}
	}
	return bytes.Join(lines, nil), added
}

func TestSourceEditsCostAboutTheirLines(t *testing.T) {
	base := sourceFile(t)
	for seed := range 100 {
		edits := 1 + seed
		target, added := editLines(rand.New(rand.NewPCG(uint64(seed), 0)), base, edits)
		ops := Diff(nil, base, target)
		mustBuild(t, target, ops, base)
		if len(ops) > added+12*edits+30 {
			t.Errorf("%d edits that add %d bytes cost %d", edits, added, len(ops))
		}
	}
}

func TestDiffShapes(t *testing.T) {
	data, periodic := random(1, 1<<20), bytes.Repeat([]byte("0, 0, 1,\n"), 100000)
	for name, c := range map[string]struct {
		base, target []byte
		limit        int
	}{
		"same":      {data, data, 8},
		"emptied":   {data, nil, 0},
		"new":       {nil, data, len(data) + 4},
		"unrelated": {data, random(2, 1<<20), len(data) + 4},
		"grown":     {data[:1<<19], data[:1<<19+100], 110},
		"swapped":   {data, slices.Concat(data[500001:], data[:500001]), 20},
		"buried":    {data, slices.Concat(random(2, 100000), data[7777:50000], []byte("x")), 100020},
		"periodic":  {periodic, slices.Concat([]byte("a"), periodic[4:5000], []byte("b"), periodic, []byte("c")), 40},
	} {
		ops := Diff([]byte("kept"), c.base, c.target)
		ops, kept := bytes.CutPrefix(ops, []byte("kept"))
		mustBuild(t, c.target, ops, c.base)
		if !kept || len(ops) > c.limit {
			t.Errorf("%s: %d bytes, kept dst: %v", name, len(ops), kept)
		}
	}
}

func TestDiffOfRepetitiveData(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	phrases := func() (text []byte) {
		for range rng.IntN(40) {
			text = append(text, "aaaaaaaaaaaaaaaaaaaabcabcabcabcabcabcabc"[rng.IntN(20):20+rng.IntN(20)]...)
		}
		return text
	}
	for range 5000 {
		base, target := phrases(), phrases()
		mustBuild(t, target, Diff(nil, base, target), base)
	}
}

func FuzzDiff(f *testing.F) {
	text := []byte("the quick brown fox jumps over the lazy dog, and then does it again")
	f.Add(text, slices.Concat(text[30:], []byte("!"), text[:30]))
	f.Fuzz(func(t *testing.T, base, target []byte) {
		mustBuild(t, target, Diff(nil, base, target), base)
	})
}

func BenchmarkDiff(b *testing.B) {
	base := sourceFile(b)
	edited, _ := editLines(rand.New(rand.NewPCG(1, 1)), base, 20)
	for name, target := range map[string][]byte{"edited": edited, "unrelated": random(1, len(base))} {
		b.Run(name, func(b *testing.B) {
			var ops []byte
			b.SetBytes(int64(len(target)))
			for b.Loop() {
				ops = Diff(ops[:0], base, target)
			}
		})
	}
}
