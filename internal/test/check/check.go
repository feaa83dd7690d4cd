// Package check has the small helpers that tests of every package need.
package check

import (
	"math/rand/v2"
	"testing"
)

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Noise returns bytes that do not compress, the same for each seed.
func Noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// NoiseText is [Noise] as a string.
func NoiseText(seed byte, size int) string { return string(Noise(seed, size)) }
