package delta_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

type message struct {
	kind wire.Kind
	body []byte
}

// pipe is one end of a link in memory, which counts what it sends.
type pipe struct {
	in, out chan message
	sent    atomic.Int64
	rate    float64
}

func (p *pipe) Send(kind wire.Kind, body []byte) error {
	p.sent.Add(int64(len(body)))
	p.out <- message{kind, body}
	return nil
}

func (p *pipe) Recv() (wire.Kind, []byte, error) {
	m, ok := <-p.in
	if !ok {
		return 0, nil, os.ErrClosed
	}
	return m.kind, m.body, nil
}

// Stats has a second of backlog, so that the choice of level does not rest on this machine's speed.
func (p *pipe) Stats() wire.Stats { return wire.Stats{Rate: p.rate, Backlog: int64(p.rate)} }

type end struct {
	*testing.T
	*tree.Workspace
	dir, storeDir string
	store         *store.Store
}

func newEnd(t *testing.T) *end {
	e := &end{T: t, dir: t.TempDir(), storeDir: t.TempDir()}
	var err error
	if e.Workspace, err = tree.Open(e.dir, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	e.store = store.Open(e.storeDir)
	t.Cleanup(e.Close)
	return e
}

func (e *end) write(name string, content []byte) {
	e.Helper()
	if err := os.WriteFile(filepath.Join(e.dir, name), content, 0o644); err != nil {
		e.Fatal(err)
	}
}

func (e *end) scan() *manifest.Node {
	e.Helper()
	root, err := e.Scan(e.Context(), tree.ScanOptions{Rules: ignore.Options{All: true}})
	if err != nil {
		e.Fatal(err)
	}
	return root
}

type pair struct {
	from, to *end
	base     *manifest.Node
}

func newPair(t *testing.T) *pair { return &pair{newEnd(t), newEnd(t), manifest.Empty()} }

// send transfers what changed, after adjust has seen the sender, and returns the bytes both ways.
func (p *pair) send(adjust func(*delta.Sender)) (int64, []delta.Problem) {
	t := p.from.T
	t.Helper()
	forth, back := make(chan message, 1024), make(chan message, 1024)
	near, far := &pipe{in: back, out: forth}, &pipe{in: forth, out: back}
	local := p.from.scan()
	sender := delta.Sender{Peer: near, Root: p.from.Root, Store: p.from.store, Base: p.base, Tree: local, Changes: manifest.Diff(p.base, local)}
	if adjust != nil {
		adjust(&sender)
	}
	var group errgroup.Group
	group.Go(func() error {
		defer close(forth)
		_, err := sender.Send(t.Context())
		return err
	})
	txn := p.to.Begin(tree.TxnOptions{Tag: "0123456789abcdef"})
	problems, err := delta.Receiver{
		Peer: far, Root: p.to.Root, Store: p.to.store, Base: p.base, Sink: txn,
		Admit: func(offer delta.Item) (delta.Item, bool) { return offer, true },
	}.Receive(t.Context(), nil)
	close(back)
	if err == nil {
		_, err = txn.Commit(t.Context())
	}
	txn.Close(err)
	if sendErr := group.Wait(); err != nil || sendErr != nil {
		t.Fatal(err, sendErr)
	}
	p.from.store.Close()
	p.to.store.Close()
	p.base = p.to.scan()
	return near.sent.Load() + far.sent.Load(), problems
}

// converges checks that a transfer leaves the trees equal, in at most limit bytes.
func (p *pair) converges(limit int, adjust func(*delta.Sender)) {
	p.from.Helper()
	size, problems := p.send(adjust)
	if left := manifest.Diff(p.base, p.from.scan()); len(problems)+len(left) > 0 || size > int64(limit) {
		p.from.Fatalf("%d bytes of at most %d; problems %v; left %v", size, limit, problems, left)
	}
}

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// prose is a small file of text that compresses, but not to nothing.
func prose() []byte {
	var text []byte
	for word := range slices.Chunk(noise(1, small/8), 2) {
		text = fmt.Appendf(text, "return 0x%x\n\t\t", word)
	}
	return text
}

func insert(content []byte, at int) []byte {
	return slices.Concat(content[:at], []byte("inserted"), content[at:])
}

const (
	small = 200 << 10
	large = 6 << 20
	// framing is what a transfer of a few paths may cost beside their content.
	framing = 1 << 10
)

func TestOnlyNewBytesCross(t *testing.T) {
	text, blob := prose(), noise(2, large)
	for name, c := range map[string]struct {
		files map[string][]byte
		limit int
	}{
		"copies":             {map[string][]byte{"text2": text, "blob2": blob}, framing},
		"a small edit":       {map[string][]byte{"text": insert(text, 5000)}, framing},
		"a large edit":       {map[string][]byte{"blob": insert(blob, large/2)}, large / 40},
		"an append":          {map[string][]byte{"blob": slices.Concat(blob, noise(3, small))}, small + large/40},
		"an edited relative": {map[string][]byte{"blob2": insert(blob, large/2)}, large / 40},
		"new twins":          {map[string][]byte{"a": noise(4, small), "b": noise(4, small), "c": noise(5, large), "d": noise(5, large)}, small + large + 16*framing},
		"swapped files":      {map[string][]byte{"text": blob, "blob": text}, framing},
		"zeros":              {map[string][]byte{"hole": make([]byte, large)}, 8 * framing},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.from.write("text", text)
			p.from.write("blob", blob)
			p.converges(small/2+large, nil)
			for path, content := range c.files {
				p.from.write(path, content)
			}
			p.converges(c.limit, nil)
		})
	}
}

func TestAWrongGuessIsSentAgain(t *testing.T) {
	p := newPair(t)
	p.from.write("text", prose())
	p.from.write("blob", noise(2, large))
	p.converges(small+large, func(s *delta.Sender) { s.Likely = func(manifest.Change) bool { return true } })
}

func TestADamagedStoreCostsOnlyBytes(t *testing.T) {
	p := newPair(t)
	text := prose()
	p.from.write("text", text)
	p.converges(small, nil)
	packs, _ := filepath.Glob(filepath.Join(p.from.storeDir, "*.pack"))
	if len(packs) != 1 {
		t.Fatal(packs)
	}
	if err := os.WriteFile(packs[0], noise(9, small), 0o600); err != nil {
		t.Fatal(err)
	}
	p.from.write("text", insert(text, 10))
	p.converges(small, nil)
}

func TestABaseThatRottedUnseenIsKeptAnew(t *testing.T) {
	p := newPair(t)
	mark := noise(3, 64)
	text := slices.Concat(prose(), mark, prose())
	p.from.write("text", text)
	p.converges(2*small, nil)
	packs, _ := filepath.Glob(filepath.Join(p.from.storeDir, "*.pack"))
	pack, err := os.ReadFile(packs[0])
	at := bytes.Index(pack, mark[8:56])
	if err != nil || at < 0 {
		t.Fatal(at, err)
	}
	// The next version has the same damage, so a patch copies it from a base that the receiver does not have.
	pack[at]++
	text[bytes.Index(text, mark)+8]++
	if err := os.WriteFile(packs[0], pack, 0o600); err != nil {
		t.Fatal(err)
	}
	p.from.write("text", text)
	p.converges(2*small, nil)
	p.from.write("text", insert(text, 10))
	p.converges(framing, nil)
}

func TestAFileThatChangesAfterTheScan(t *testing.T) {
	for _, size := range []int{small, large} {
		p := newPair(t)
		content := noise(1, size)
		p.from.write("grows", content)
		p.from.write("rewritten", noise(2, size))
		_, problems := p.send(func(*delta.Sender) {
			p.from.write("grows", slices.Concat(content, []byte("more")))
			p.from.write("rewritten", noise(3, size))
		})
		if want := []delta.Problem{{Path: "rewritten", Trouble: delta.Unstable}}; !slices.Equal(problems, want) {
			t.Errorf("size %d: problems %v", size, problems)
		}
		arrived, _ := os.ReadFile(filepath.Join(p.to.dir, "grows"))
		if !bytes.Equal(arrived, content) || p.base.Find("rewritten") != nil {
			t.Errorf("size %d: %d bytes of the prefix arrived, and %v of the other file", size, len(arrived), p.base.At("rewritten"))
		}
	}
}

func TestSharedSegmentsAreReadOnce(t *testing.T) {
	first := newPair(t)
	first.from.write("text", prose())
	local, shared := first.from.scan(), delta.NewShared(2)
	first.converges(small, func(s *delta.Sender) { s.Shared = shared })

	// The second sender has no file to read.
	second := newPair(t)
	second.send(func(s *delta.Sender) { s.Shared, s.Tree, s.Changes = shared, local, manifest.Diff(nil, local) })
	if second.base.Hash != local.Hash {
		t.Errorf("the second target has %v", second.base.Children)
	}
}

// relatives are two large files that have all their words in common, but no chunk.
func relatives() (a, b []byte) {
	a = fmt.Appendf(nil, "%x", noise(1, 1<<20))
	b = slices.Clone(a)
	for at := 0; at < len(b); at += 1000 {
		b[at] = ' '
	}
	return a, append(b, '\n')
}

func TestASlowLinkCompressesLargeFilesAgainstEachOther(t *testing.T) {
	p := newPair(t)
	a, b := relatives()
	p.from.write("a", a)
	p.from.write("b", b)
	p.converges(len(a)*3/4, func(s *delta.Sender) { s.Peer.(*pipe).rate = 10e6 })
}

func TestSmallFilesAndAChainCrossSideBySide(t *testing.T) {
	p := newPair(t)
	a, b := relatives()
	p.from.write("a", a)
	p.from.write("b", b)
	for i := range 200 {
		p.from.write(fmt.Sprint("small", i), fmt.Appendf(bytes.Repeat(noise(byte(i), 100), 1000), "%d", i))
	}
	p.converges(len(a)*3/4+100_000, func(s *delta.Sender) { s.Peer.(*pipe).rate = 30e6 })
}

func TestPreparedContentIsSentFromTheStore(t *testing.T) {
	prepared := func(t *testing.T) (p *pair, size int) {
		p = newPair(t)
		a, b := relatives()
		p.from.write("a", a)
		p.from.write("b", b)
		if err := (delta.Sender{Root: p.from.Root, Store: p.from.store, Tree: p.from.scan()}).Prepare(t.Context(), block.Better); err != nil {
			t.Fatal(err)
		}
		p.from.store.Close()
		return p, len(a)
	}
	p, size := prepared(t)
	p.converges(size*3/4, nil)

	t.Run("unless it rests on a file that is not sent", func(t *testing.T) {
		p, size := prepared(t)
		if err := os.Remove(filepath.Join(p.from.dir, "a")); err != nil {
			t.Fatal(err)
		}
		p.converges(size*2/3, nil)
	})
}

func TestPatchesSentAheadAreNotSentAgain(t *testing.T) {
	p := newPair(t)
	text := slices.Concat(prose(), prose())
	p.from.write("text", text)
	p.converges(2*small, nil)
	edited := insert(text, 10)
	p.from.write("text", edited)
	size, problems := p.send(func(s *delta.Sender) {
		s.Ahead = s.SendAhead(t.Context(), t.Context())
		p.from.write("text", nil)
	})
	if got := p.base.At("text").Hash; len(problems) > 0 || got != manifest.Sum(edited) || size > framing {
		t.Errorf("%d bytes, and problems %v", size, problems)
	}
}
