package install

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"sync"
	"weak"

	"github.com/klauspost/compress/gzip"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/manifest"
)

const hashBytes = 12

// program is an agent that can be installed.
type program struct {
	hash string
	size int64 // uncompressed

	xz    []byte // only in a release, since it takes seconds to make
	path  string // empty for an embedded agent
	cache cache

	compressing sync.Mutex
	gzip        []byte
}

func digest(data []byte) string {
	sum := manifest.Sum(data)
	return hex.EncodeToString(sum[:hashBytes])
}

// Packed is an agent as a release carries it. XZ may be nil.
type Packed struct{ Gzip, XZ []byte }

// embeddedProgram is named by its gzip, which spares every run the unpacking.
func embeddedProgram(p Packed) *program {
	return &program{hash: digest(p.Gzip), size: gzipContentSize(p.Gzip), gzip: p.Gzip, xz: p.XZ}
}

// programs lets connections that start together compress their agent once.
var programs = struct {
	sync.Mutex
	inUse map[string]weak.Pointer[program]
}{inUse: map[string]weak.Pointer[program]{}}

func fileProgram(path string, c cache) (*program, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	entry := identity(path, info) + ".hash"
	hash := string(c.read(entry))
	if sum, err := hex.DecodeString(hash); err != nil || len(sum) != hashBytes {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		hash = digest(content)
		c.write(entry, []byte(hash))
	}
	programs.Lock()
	defer programs.Unlock()
	key := string(c) + entry
	if p := programs.inUse[key].Value(); p != nil && p.hash == hash {
		return p, nil
	}
	p := &program{hash: hash, size: info.Size(), path: path, cache: c}
	programs.inUse[key] = weak.Make(p)
	return p, nil
}

// gzipped returns the agent as every remote can unpack it, and compresses it at most once.
func (b *program) gzipped() ([]byte, error) {
	b.compressing.Lock()
	defer b.compressing.Unlock()
	if b.gzip != nil {
		return b.gzip, nil
	}
	if saved := b.cache.read(b.hash + ".gz"); gzipContentSize(saved) == b.size {
		b.gzip = saved
		return saved, nil
	}
	content, err := b.content()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content) // A buffer takes all.
	_ = w.Close()
	b.gzip = packed.Bytes()
	b.cache.write(b.hash+".gz", b.gzip)
	return b.gzip, nil
}

// content returns the executable itself.
func (b *program) content() ([]byte, error) {
	if b.path == "" {
		r, err := gzip.NewReader(bytes.NewReader(b.gzip))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	}
	content, err := os.ReadFile(b.path)
	if err == nil && digest(content) != b.hash {
		return nil, fault.Transient("agent_changed", b.path+" changed while sow was reading it", "run the same command again")
	}
	return content, err
}

// forget drops the cached gzip, which may be why a remote rejected the upload.
func (b *program) forget() {
	b.cache.remove(b.hash + ".gz")
	if b.path != "" {
		b.compressing.Lock()
		defer b.compressing.Unlock()
		b.gzip = nil
	}
}

// gzipContentSize reads the size in a gzip's trailer, or returns -1.
func gzipContentSize(packed []byte) int64 {
	if len(packed) < 4 {
		return -1
	}
	return int64(binary.LittleEndian.Uint32(packed[len(packed)-4:]))
}
