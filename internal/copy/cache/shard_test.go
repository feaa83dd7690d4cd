package cache

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/sow/sow/manifest"
)

// FuzzReadTar reads a file that archive/tar wrote, and then the same bytes with a part overwritten.
func FuzzReadTar(f *testing.F) {
	f.Add("a", "content", uint16(124), []byte("777"))
	f.Add(strings.Repeat("long/", 30)+"name", "", uint16(156), []byte("5"))
	f.Fuzz(func(t *testing.T, name, content string, at uint16, damage []byte) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content)), Format: tar.FormatGNU}
		if name == "" || len(name) >= manifest.MaxPath || w.WriteHeader(header) != nil {
			return
		}
		_, _ = io.WriteString(w, content)
		_ = w.Close()
		var read string
		collect := func(path string, r io.Reader) {
			data, _ := io.ReadAll(r)
			read += path + "\x00" + string(data)
		}
		if err := readTar(bytes.NewReader(archive.Bytes()), collect); err != nil || read != name+"\x00"+content {
			t.Errorf("read %q, %v", read, err)
		}
		read = ""
		copy(archive.Bytes()[int(at)%archive.Len():], damage)
		if _ = readTar(bytes.NewReader(archive.Bytes()), collect); len(read) > archive.Len() {
			t.Errorf("read %d bytes of %d", len(read), archive.Len())
		}
	})
}
