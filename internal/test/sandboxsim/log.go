package sandboxsim

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"github.com/klauspost/compress/zstd"
)

func (p Provider) logFile() string { return filepath.Join(p.Dir, "log") }

// record adds what a call was given, or returned, to the log.
func (p Provider) record(data []byte) error {
	if !p.Log {
		return nil
	}
	file, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(append(bytes.Clone(data), '\n'))
	return errors.Join(err, file.Close())
}

var base64Word = regexp.MustCompile(`[A-Za-z0-9+/]{16,}`)

// ReadLog returns what a reader of the provider's log can see: the log, its base64 decoded, and the zstd in either unpacked.
func (p Provider) ReadLog() ([]byte, error) {
	log, err := os.ReadFile(p.logFile())
	seen := bytes.Clone(log)
	for _, word := range base64Word.FindAll(log, -1) {
		seen, _ = base64.RawStdEncoding.AppendDecode(seen, word) // A word that is not base64 adds noise.
	}
	return append(seen, unpackAll(seen)...), err
}

// unpackAll returns the content of each zstd frame that is somewhere in data.
func unpackAll(data []byte) []byte {
	const magic = "\x28\xb5\x2f\xfd"
	var content bytes.Buffer
	for _, frame := range bytes.Split(data, []byte(magic))[1:] {
		if reader, err := zstd.NewReader(bytes.NewReader(append([]byte(magic), frame...)), zstd.WithDecoderConcurrency(1)); err == nil {
			_, _ = reader.WriteTo(&content) // What follows the frame is no zstd.
			reader.Close()
		}
	}
	return content.Bytes()
}
