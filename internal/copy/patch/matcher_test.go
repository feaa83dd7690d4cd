package patch

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/cespare/xxhash/v2"

	"github.com/sow/sow/chunker"
	"github.com/sow/sow/internal/base/codec"
)

// plainSign takes none of the Matcher's short cuts.
func plainSign(data []byte) *Signature {
	var s Signature
	for len(data) > 0 {
		n := chunker.Cut(data)
		s.add(chunk{n, xxhash.Sum64(data[:n])})
		data = data[n:]
	}
	return &s
}

func indexOf(bases ...[]byte) *Index {
	var signatures []*Signature
	for _, base := range bases {
		signatures = append(signatures, plainSign(base))
	}
	return NewIndex(signatures)
}

func equal(a, b *Signature) bool { return a.Size() == b.Size() && bytes.Equal(a.records, b.records) }

func encodeAll(m *Matcher, ops, data []byte, window int) []byte {
	for final := false; !final; {
		var used int
		final = len(data) <= window
		ops, used = m.Encode(ops, data[:min(len(data), window)], final)
		data = data[used:]
	}
	return ops
}

func TestEncode(t *testing.T) {
	a, b, zeros := random(1, 3<<20), random(2, 2<<20), make([]byte, 3<<20)
	repeated := bytes.Repeat(random(3, 50000), 40)
	bases := [][]byte{a, nil, b, repeated}
	const edit = 4 * chunker.NormalSize
	for name, c := range map[string]struct {
		target []byte
		limit  int
	}{
		"empty":     {nil, 0},
		"same":      {a, 40},
		"repeats":   {repeated, 40},
		"zeros":     {zeros[1:], 20},
		"grown":     {slices.Concat(b, random(4, 1000)), 1000 + edit},
		"truncated": {a[:2000001], edit},
		"inserted":  {slices.Concat(a[:999999], []byte("new"), a[999999:]), edit},
		"joined":    {slices.Concat(b, a), 2 * edit},
		"hole":      {slices.Concat(a[:500000], zeros, a[500000:]), 2*chunker.MaxSize + edit},
		"unrelated": {random(5, 2<<20), 2<<20 + 20},
	} {
		m := indexOf(bases...).NewMatcher()
		ops := encodeAll(m, nil, c.target, 1<<20)
		mustBuild(t, c.target, ops, bases...)
		if len(ops) > c.limit {
			t.Errorf("%s: %d bytes of ops", name, len(ops))
		}
		if !equal(m.Signature(), plainSign(c.target)) {
			t.Errorf("%s: wrong signature", name)
		}
	}
}

func TestAnOverwriteCostsOnlyTheChunksThatItTouches(t *testing.T) {
	const page = 4 << 10
	base := random(1, 8<<20)
	target := bytes.Clone(base)
	for at := 5 * page; at < len(target); at += 50 * page {
		copy(target[at:], random(byte(at/page), page))
	}
	touched := 0
	for at := 0; at < len(base); {
		n := chunker.Cut(base[at:])
		if !bytes.Equal(base[at:at+n], target[at:at+n]) {
			touched += n
		}
		at += n
	}
	ix := indexOf(base)
	ops := encodeAll(ix.NewMatcher(), nil, target, len(target))
	mustBuild(t, target, ops, base)
	if len(ops) > touched+touched/100 {
		t.Errorf("%d bytes of ops for chunks of %d", len(ops), touched)
	}
}

func TestAnyEditAndSplitGiveTheSameSignature(t *testing.T) {
	for seed := range 60 {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		base := slices.Concat(random(1, rng.IntN(300000)), make([]byte, rng.IntN(200000)), random(2, rng.IntN(300000)))
		target := slices.Concat(base, random(3, rng.IntN(1<<rng.IntN(18))))
		for range rng.IntN(4) {
			at := rng.IntN(len(target))
			target = slices.Replace(target, at, min(len(target), at+rng.IntN(9000)), random(4, rng.IntN(9000))...)
		}
		ix := indexOf(base)
		written := ix.NewMatcher()
		for fed := 0; fed < len(target); {
			n, _ := written.Write(target[fed:min(len(target), fed+rng.IntN(1<<rng.IntN(19)))])
			if fed += n; rng.IntN(8) == 0 && !equal(written.Signature(), plainSign(target[:fed])) {
				t.Fatalf("seed %d: wrong after %d bytes", seed, fed)
			}
		}
		encoded := ix.NewMatcher()
		ops := encodeAll(encoded, nil, target, chunker.MaxSize+rng.IntN(200000))
		mustBuild(t, target, ops, base)
		signed, err := Sign(iotest.HalfReader(bytes.NewReader(target)))
		want := plainSign(target)
		if err != nil || !equal(signed, want) || !equal(written.Signature(), want) || !equal(encoded.Signature(), want) {
			t.Fatalf("seed %d: the signatures differ (%v)", seed, err)
		}
	}
}

func TestSignPassesOnReadErrors(t *testing.T) {
	if _, err := Sign(iotest.ErrReader(io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestSignatureEncoding(t *testing.T) {
	var want, got Signature
	for i := range 100_000 {
		want.add(chunk{chunker.MaxSize - i%1000, uint64(i)})
	}
	data := codec.Append(nil, &want)
	err := codec.Decode(data, &got)
	if clear(data); err != nil || !equal(&got, &want) {
		t.Errorf("round trip: %v", err)
	}
	for _, size := range []int{recordSize + 1, 2 * recordSize} {
		if err := codec.Decode(append([]byte{byte(size)}, make([]byte, size)...), &got); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d zero bytes: got %v", size, err)
		}
	}
}

// FuzzSignature checks that no signature makes a Matcher copy from outside its base.
func FuzzSignature(f *testing.F) {
	target := random(1, 40000)
	f.Add(codec.Append(nil, plainSign(target)))
	f.Add([]byte{0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Signature
		if codec.Decode(data, &s) != nil || s.Size() > 1<<22 {
			return
		}
		ops, _ := NewIndex([]*Signature{nil, &s}).NewMatcher().Encode(nil, target, true)
		if err := Apply(make([]byte, len(target)), ops, readers(nil, make([]byte, s.Size()))); err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	base := random(1, 64<<20)
	target := bytes.Join(slices.Collect(slices.Chunk(base, 10<<20)), random(2, 100))
	for name, ix := range map[string]*Index{"edited": indexOf(base), "new": nil} {
		b.Run(name, func(b *testing.B) {
			ops := make([]byte, 0, len(target)+1024)
			b.SetBytes(int64(len(target)))
			for b.Loop() {
				encodeAll(ix.NewMatcher(), ops, target, 4<<20)
			}
		})
	}
}
