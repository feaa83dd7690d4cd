package hostile_test

import (
	"encoding/binary"
	"runtime"
	"strings"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/manifest"
)

// This file writes the protocol a second time, without the checks that keep sow's own encoders honest.

// platform is this machine as uname might name it.
var platform = strings.ToUpper(runtime.GOOS[:1]) + runtime.GOOS[1:] + " " + runtime.GOARCH

// The messages of a transfer.
const (
	kindBases wire.Kind = 32 + iota
	kindSignature
	kindSegment
	kindEnd
	kindMissing
)

// The forms of a record.
const (
	bare uint8 = iota
	reference
	whole
)

// claim is what the mock says stands at a path.
type claim struct {
	path  string
	entry manifest.Entry
}

func file(path, content string) claim {
	return claim{path, manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum([]byte(content))}}
}

func dir(path string) claim { return claim{path, manifest.Entry{Kind: manifest.Dir}} }

func link(path, target string) claim {
	return claim{path, manifest.Entry{Kind: manifest.Symlink, Target: target}}
}

func forgeDiff(moves []manifest.Move, claims ...claim) []byte {
	diff := binary.AppendUvarint([]byte{manifest.EncodingVersion}, uint64(len(moves)))
	for _, m := range moves {
		diff = manifest.AppendPath(manifest.AppendPath(diff, "", m.From), m.From, m.To)
	}
	diff = binary.AppendUvarint(diff, uint64(len(claims)))
	for _, c := range claims {
		diff = manifest.AppendEntry(manifest.AppendPath(diff, "", c.path), c.entry)
	}
	return diff
}

// forgeSegment returns a segment of one record, which asks for mode 0777.
func forgeSegment(c claim, form uint8, content string) []byte {
	head := codec.Append(nil, codec.Func(func(out *codec.Codec) {
		records, yes, perm, no, gap := 1, true, 0o777, false, int64(0)
		codec.Uint(out, &records)
		out.Path(&c.path)
		out.Entry(&c.entry)
		out.Bool(&yes)
		codec.Uint(out, &perm)
		out.Bool(&no)
		if codec.Uint(out, &form); form == whole {
			out.Int(&gap)
		}
	}))
	return codec.Append(codec.Append(nil, &block.Block{Size: len(head), Data: head}), &block.Block{Size: len(content), Data: []byte(content)})
}

// forgeBases returns a request for the chunk list of one of the host's files.
func forgeBases(path string, partial bool) []byte {
	return codec.Append(nil, codec.Func(func(out *codec.Codec) {
		bases, wanted := 1, true
		codec.Uint(out, &bases)
		out.Path(&path)
		out.Bool(&partial)
		out.Bool(&wanted)
	}))
}

func pathList(paths *[]string) codec.Value {
	return codec.Func(func(c *codec.Codec) { c.Paths(paths) })
}

// transfer sends the segment for each of paths, and again for those that the host misses, which it returns.
func (c *conversation) transfer(paths []string, segment func(path string) []byte) (missed []string) {
	for len(paths) > 0 {
		for _, path := range paths {
			_ = c.Send(kindSegment, segment(path))
		}
		_ = c.Send(kindEnd, []byte{0})
		kind, body, err := c.Recv()
		if paths = nil; err == nil && kind == kindMissing && codec.Decode(body, pathList(&paths)) == nil {
			missed = append(missed, paths...)
		}
	}
	return missed
}

// offering returns a mock that reports diff as its changes, and leaves fetches to deliver.
func offering(diff []byte, deliver func(host *conversation, paths []string)) mock {
	return mock{intercept: func(host *conversation, kind wire.Kind, body []byte) bool {
		var fetch protocol.Fetch
		switch {
		case kind == protocol.KindScan:
			_ = host.Put(kind, &protocol.Scanned{Diff: diff})
		case kind == protocol.KindFetch && protocol.Decode(body, &fetch) == nil:
			deliver(host, fetch.Paths)
		default:
			return false
		}
		return true
	}}
}

// planted is the content of every file that the mock makes up.
const planted = "planted by the remote"

func deliverPlanted(host *conversation, paths []string) {
	host.transfer(paths, func(path string) []byte { return forgeSegment(file(path, planted), whole, planted) })
}
