package relay

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/mlkem"
)

// Calls carry the streams in scripts, which a provider may log and the sandbox's other users may see.
// So the first call brings a public key, its reply a capsule that only the host can open, and the
// streams are encrypted from then on. This hides them from a reader of the calls. It does not
// authenticate them, since whoever can change a call owns the sandbox anyway.
//
// ML-KEM adds 13 kB to the packed agent, where crypto/ecdh would add 108 kB.

// Ciphers are the key streams of one connection.
type Ciphers struct{ Input, Output cipher.Stream }

func newCiphers(secret []byte) *Ciphers {
	block, _ := aes.NewCipher(secret) // An ML-KEM secret has the size of a key.
	inputCounter, outputCounter := [aes.BlockSize]byte{1}, [aes.BlockSize]byte{2}
	return &Ciphers{Input: cipher.NewCTR(block, inputCounter[:]), Output: cipher.NewCTR(block, outputCounter[:])}
}

// HostKey is the host's key for one connection. It never leaves the host's memory.
type HostKey struct{ private *mlkem.DecapsulationKey768 }

// NewHostKey returns a random key.
func NewHostKey() (HostKey, error) {
	private, err := mlkem.GenerateKey768()
	return HostKey{private}, err
}

// Public returns the Key of the first Request.
func (k HostKey) Public() []byte { return k.private.EncapsulationKey().Bytes() }

// Open returns the ciphers that the relay has chosen, from the Capsule of its first Reply.
func (k HostKey) Open(capsule []byte) (*Ciphers, error) {
	secret, err := k.private.Decapsulate(capsule)
	if err != nil {
		return nil, err
	}
	return newCiphers(secret), nil
}

// encapsulate chooses the ciphers, and returns them with the capsule for the host.
func encapsulate(public []byte) (*Ciphers, []byte, error) {
	key, err := mlkem.NewEncapsulationKey768(public)
	if err != nil {
		return nil, nil, err
	}
	secret, capsule := key.Encapsulate()
	return newCiphers(secret), capsule, nil
}
