package patch

import (
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/sow/sow/chunker"
)

// Matcher chunks one file, which is fed in order through either Encode or Write.
type Matcher struct {
	index     *Index
	signature Signature
	expected  cursor // the chunk after the last one matched
	pending   []byte // written but not yet cut; shorter than chunker.MaxSize
}

// NewMatcher returns a Matcher that copies from the bases of ix.
func (ix *Index) NewMatcher() *Matcher { return &Matcher{index: ix} }

// No run of zeros holds a boundary, so each makes chunks of the largest size.
var zeroChunk = sync.OnceValue(func() chunk {
	return chunk{chunker.MaxSize, xxhash.Sum64(make([]byte, chunker.MaxSize))}
})

// cut returns the first chunk of data, which holds chunker.MaxSize bytes or all
// the rest of the file.
func (m *Matcher) cut(data []byte) chunk {
	if len(data) >= chunker.MaxSize && IsZero(data[:chunker.MaxSize]) {
		return zeroChunk()
	}
	// A boundary depends only on the chunk before it, so equal bytes end where they
	// did in the base, with no scan. A base's last chunk ended for another reason.
	if m.expected.valid() && !m.expected.last() {
		if c := m.expected.chunk(); c.length <= len(data) && xxhash.Sum64(data[:c.length]) == c.fingerprint {
			return c
		}
	}
	n := chunker.Cut(data)
	return chunk{n, xxhash.Sum64(data[:n])}
}

// step takes the first chunk of data, and returns its length and where a base has it.
func (m *Matcher) step(data []byte) (int, cursor) {
	c, found := m.cut(data), m.expected
	if !found.valid() || found.chunk() != c {
		found = m.index.find(c)
	}
	m.expected = found.next()
	m.signature.add(c)
	return c.length, found
}

// run is a stretch of a window that one op builds.
type run struct {
	code       int
	start, end int
	from       place // of a copy
}

func (r run) continuesWith(next run) bool {
	return r.code == next.code &&
		(r.code != opCopy || next.from == place{r.from.base, r.from.offset + int64(r.end-r.start)})
}

func (r run) write(w *opWriter, window []byte) {
	switch r.code {
	case opLiteral:
		w.literal(window[r.start:r.end])
	case opZeros:
		w.start(opZeros, r.end-r.start)
	default:
		w.copy(r.from, r.end-r.start)
	}
}

// salvage writes the start of a literal run, copying those chunks of a base, from old on, that
// still stand in their places. After an overwrite, as of a database's page, the cuts take
// several chunks to fall where they did. It returns the rest of the run.
func (r run) salvage(w *opWriter, window []byte, old cursor) run {
	for at := r.start; old.valid() && !old.last() && at+old.chunk().length <= r.end; old = old.next() {
		c := old.chunk()
		if xxhash.Sum64(window[at:at+c.length]) == c.fingerprint {
			w.literal(window[r.start:at])
			w.copy(old.place, c.length)
			r.start = at + c.length
		}
		at += c.length
	}
	return r
}

// Encode appends ops that build window[:used], and that Apply can read alone. If
// final, that is all of window, which ends the file. Otherwise fewer than
// chunker.MaxSize bytes are left over, and must start the next window.
func (m *Matcher) Encode(dst, window []byte, final bool) (ops []byte, used int) {
	w := opWriter{ops: dst}
	// replaced is the chunk that was expected where the current run starts.
	current, replaced := run{code: opLiteral}, m.expected
	flush := func() {
		if current.code == opLiteral {
			current = current.salvage(&w, window, replaced)
		}
		current.write(&w, window)
	}
	for len(window)-used >= chunker.MaxSize || final && used < len(window) {
		expected := m.expected
		n, found := m.step(window[used:])
		next := run{code: opLiteral, start: used, end: used + n}
		if IsZero(window[next.start:next.end]) {
			next.code = opZeros
		} else if found.valid() {
			next.code, next.from = opCopy, found.place
		}
		if current.continuesWith(next) {
			current.end = next.end
		} else {
			flush()
			current, replaced = next, expected
		}
		used += n
	}
	flush()
	return w.ops, used
}

// Write feeds p for the sake of the signature alone. It never fails.
func (m *Matcher) Write(p []byte) (int, error) {
	rest := p
	if held := len(m.pending); held > 0 {
		// Cut the chunks that start in pending from a copy, and the others from p itself.
		m.pending = append(m.pending, p[:min(len(p), chunker.MaxSize)]...)
		used := m.skim(m.pending)
		if used < held {
			m.pending = slices.Delete(m.pending, 0, used)
			return len(p), nil
		}
		rest = p[used-held:]
	}
	m.pending = append(m.pending[:0], rest[m.skim(rest):]...)
	return len(p), nil
}

// skim takes the chunks of data that nothing after it can change.
func (m *Matcher) skim(data []byte) (used int) {
	for len(data)-used >= chunker.MaxSize {
		n, _ := m.step(data[used:])
		used += n
	}
	return used
}

// Signature returns the signature of all that was written or encoded so far.
// Feeding may go on afterwards.
func (m *Matcher) Signature() *Signature {
	end := *m
	end.signature.records = slices.Clip(end.signature.records)
	for rest := m.pending; len(rest) > 0; {
		n, _ := end.step(rest)
		rest = rest[n:]
	}
	return &Signature{end.signature.records, end.signature.size}
}
