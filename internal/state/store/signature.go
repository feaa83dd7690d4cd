package store

import (
	"path/filepath"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

const signatureDir = "chunks"

var signatureFormat = durable.Format{Name: "chunks", Version: 1}

func (s *Store) signaturePath(hash manifest.Hash) string {
	return filepath.Join(s.dir, signatureDir, hash.String())
}

// Signature returns the chunk list of a large file, or nil.
func (s *Store) Signature(hash manifest.Hash) *patch.Signature {
	data, err := signatureFormat.Read(s.signaturePath(hash))
	signature := new(patch.Signature)
	if err != nil || codec.Decode(data, signature) != nil {
		return nil
	}
	return signature
}

// AddSignature keeps the chunk list of a large file.
func (s *Store) AddSignature(hash manifest.Hash, signature *patch.Signature) {
	_ = signatureFormat.WriteCache(s.signaturePath(hash), codec.Append(nil, signature))
	// One list in sixteen prompts a trim, so that a growing log cannot fill the disk with them.
	if hash[0] < 16 {
		s.writer.mu.Lock()
		defer s.writer.mu.Unlock()
		s.writer.grown = true
	}
}
