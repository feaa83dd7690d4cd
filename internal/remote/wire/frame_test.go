package wire

import (
	"bytes"
	"io"
	"testing"
)

func TestOnlyABusyConnectionGetsALargeBuffer(t *testing.T) {
	var reads []io.Reader
	const quietFrames = 1000
	for range quietFrames {
		reads = append(reads, bytes.NewReader(appendFrame(nil, testSalt, header{}, make([]byte, 100))))
	}
	bulk := bytes.Repeat([]byte("0123456789"), maxPayload/10)
	s := newScanner(io.MultiReader(append(reads, bytes.NewReader(appendFrame(nil, testSalt, header{}, bulk)))...), testSalt)
	for range quietFrames {
		if _, _, err := s.next(); err != nil || len(s.buf) != firstBufferSize {
			t.Fatalf("a buffer of %d bytes, %v", len(s.buf), err)
		}
	}
	if _, payload, err := s.next(); !bytes.Equal(payload, bulk) || len(s.buf) != fullBufferSize {
		t.Errorf("got %d bytes in a buffer of %d, %v", len(payload), len(s.buf), err)
	}
}
