package manifest_test

import (
	"math/rand/v2"
	"testing"

	"github.com/zeebo/blake3"

	"github.com/sow/sow/manifest"
)

func TestEverySizeAndSplitGivesTheBLAKE3Hash(t *testing.T) {
	content := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	r := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		size := max(r.IntN(len(content)>>13)<<13+r.IntN(3)-1, 0) >> r.IntN(3)
		h := manifest.NewHasher()
		for rest := content[:size]; len(rest) > 0; {
			n, _ := h.Write(rest[:min(len(rest), r.IntN(1<<r.IntN(19)))])
			rest = rest[n:]
		}
		if want := manifest.Hash(blake3.Sum256(content[:size])); manifest.Sum(content[:size]) != want || h.Sum() != want {
			t.Fatalf("wrong for %d bytes", size)
		}
	}
}
