package block

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
)

func hexText(size int) []byte {
	noise := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return fmt.Appendf(nil, "%x", noise)
}

func TestAChainFindsWhatEarlierBlocksHad(t *testing.T) {
	text := hexText(300 << 10)
	var chain Chain
	blocks := []Block{chain.Compress(text, Better), chain.Compress(text, Better), chain.Compress(text, Default)}
	if len(blocks[1].Data) > len(text)/100 || blocks[1].Place != Next || blocks[2].Place != First {
		t.Errorf("a repeat took %d bytes; places %d and %d", len(blocks[1].Data), blocks[1].Place, blocks[2].Place)
	}
	var reader ChainReader
	for i, b := range blocks {
		if raw, err := reader.Decompress(b); err != nil || !bytes.Equal(raw, text) {
			t.Errorf("block %d: %v", i, err)
		}
	}
	if _, err := blocks[0].Decompress(); err == nil {
		t.Error("a block of a chain was read alone")
	}

	cut := blocks[0]
	cut.Data = cut.Data[:len(cut.Data)/2]
	reader = ChainReader{}
	for i, b := range []Block{blocks[1], cut, blocks[1], blocks[2]} {
		if _, err := reader.Decompress(b); (err == nil) != (i == 3) {
			t.Errorf("block %d of a broken chain: %v", i, err)
		}
	}
}

func TestExtractReadsOnlyThePartsThatItNeeds(t *testing.T) {
	text := hexText(3*partSize + 100)
	data := Force(text, Fast).Data
	for _, c := range []struct{ start, end, at, size int }{
		{0, 1, 0, partSize},
		{partSize, 2 * partSize, partSize, partSize},
		{partSize - 1, partSize + 1, 0, 2 * partSize},
		{3*partSize + 5, len(text), 3 * partSize, 100},
	} {
		content, at, err := Extract(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), len(text), c.start, c.end)
		if err != nil || at != c.at || !bytes.Equal(content, text[c.at:c.at+c.size]) {
			t.Errorf("%+v: %d bytes at %d, %v", c, len(content), at, err)
		}
	}
}
