package bootstrap

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"os"
	"sync"
	"weak"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/manifest"
)

const hashBytes = 12

// program is an agent that can be installed.
type program struct {
	hash string
	size int64 // uncompressed

	path  string // empty for an embedded agent
	cache cache

	compressing sync.Mutex
	gzip        []byte
}

func digest(data []byte) string {
	sum := manifest.Sum(data)
	return hex.EncodeToString(sum[:hashBytes])
}

// embeddedProgram is named by its gzip, which spares every run the unpacking.
func embeddedProgram(gzip []byte) *program {
	return &program{hash: digest(gzip), size: gzipContentSize(gzip), gzip: gzip}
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

// gzipped returns the agent as it is sent, and compresses it at most once.
func (b *program) gzipped(ctx context.Context) ([]byte, error) {
	b.compressing.Lock()
	defer b.compressing.Unlock()
	if b.gzip != nil {
		return b.gzip, nil
	}
	if saved := b.cache.read(b.hash + ".gz"); gzipContentSize(saved) == b.size {
		b.gzip = saved
		return saved, nil
	}
	content, err := os.ReadFile(b.path)
	if err != nil {
		return nil, err
	}
	if digest(content) != b.hash {
		return nil, fault.Transient("agent_changed", b.path+" changed while sow was reading it", "run the same command again")
	}
	if b.gzip, err = parallelGzip(ctx, content); err != nil {
		return nil, err
	}
	b.cache.write(b.hash+".gz", b.gzip)
	return b.gzip, nil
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
func gzipContentSize(gzip []byte) int64 {
	if len(gzip) < 4 {
		return -1
	}
	return int64(binary.LittleEndian.Uint32(gzip[len(gzip)-4:]))
}
