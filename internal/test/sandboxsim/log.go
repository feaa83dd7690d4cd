package sandboxsim

import (
	"bytes"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"regexp"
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

// ReadLog returns what a reader of the provider's log can see: the log, and then all its base64, decoded.
func (p Provider) ReadLog() ([]byte, error) {
	log, err := os.ReadFile(p.logFile())
	seen := bytes.Clone(log)
	for _, word := range base64Word.FindAll(log, -1) {
		seen, _ = base64.RawStdEncoding.AppendDecode(seen, word) // A word that is not base64 adds noise.
	}
	return seen, err
}
