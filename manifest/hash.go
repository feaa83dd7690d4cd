package manifest

import (
	"encoding/hex"
	"sync"

	"github.com/zeebo/blake3"
	wide "lukechampine.com/blake3"
)

// Hash is the BLAKE3 hash of a file's content, or the Merkle hash of a directory.
type Hash [32]byte

// IsZero reports whether h is unset.
func (h Hash) IsZero() bool { return h == Hash{} }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// Sum hashes content.
func Sum(content []byte) Hash {
	// One library works on 8 KiB at once, and is the quicker up to there. The other takes 16.
	if len(content) <= 8<<10 {
		return blake3.Sum256(content)
	}
	h := hashers.Get().(*Hasher)
	defer hashers.Put(h)
	h.state.Reset()
	h.filled = 0
	_, _ = h.Write(content)
	return h.Sum()
}

var hashers = sync.Pool{New: func() any { return NewHasher() }}

// Hasher is [Sum] for content that comes in parts.
type Hasher struct {
	state *wide.Hasher
	// filled is how much of a part the last write left.
	filled int
}

// NewHasher returns a Hasher that has had no content.
func NewHasher() *Hasher { return &Hasher{state: wide.New(len(Hash{}), nil)} }

// Write adds content. It never fails.
func (h *Hasher) Write(content []byte) (int, error) {
	// The library copies what is not aligned. For longer parts it starts goroutines, though our callers' workers fill the cores.
	const part = 48 << 10
	for rest := content; len(rest) > 0; {
		n, _ := h.state.Write(rest[:min(len(rest), part-h.filled)])
		rest, h.filled = rest[n:], (h.filled+n)%part
	}
	return len(content), nil
}

// Sum returns the hash of all that was written.
func (h *Hasher) Sum() (hash Hash) {
	h.state.Sum(hash[:0])
	return hash
}
