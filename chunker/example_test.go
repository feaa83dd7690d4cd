package chunker_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/sow/sow/chunker"
)

// An insertion moves every later byte, yet changes only the chunk that it falls in.
func Example() {
	var before []byte
	for i := range 20000 {
		before = fmt.Appendf(before, "line %d of a long file\n", i)
	}
	after := bytes.Replace(before, []byte("line 5000 "), []byte("a new line\nline 5000 "), 1)

	known := map[[sha256.Size]byte]bool{}
	for _, version := range [][]byte{before, after} {
		total, fresh := 0, 0
		chunks := chunker.NewReader(bytes.NewReader(version))
		for {
			chunk, err := chunks.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				log.Fatal(err)
			}
			total++
			if sum := sha256.Sum256(chunk); !known[sum] {
				known[sum] = true
				fresh++
			}
		}
		fmt.Println(fresh, "of", total, "chunks are new")
	}
	// Output:
	// 61 of 61 chunks are new
	// 1 of 61 chunks are new
}
