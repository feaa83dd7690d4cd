package relay

import (
	"bufio"
	"context"
	"hash/crc32"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	listenerFD = 3
	// serialWait bounds a wait until two calls have been seen at once. A provider
	// that runs one call at a time would hold the host's input back for as long.
	serialWait = 300 * time.Millisecond
	// gather lets output that comes in a burst leave in one reply.
	gather = 3 * time.Millisecond
	// maxBacklog bounds the output that no call has been given.
	maxBacklog = 8 << 20
)

// spool holds a script's streams between the host's calls.
type spool struct {
	dir          string
	leave, abort context.CancelFunc

	mu      sync.Mutex
	changed sync.Cond

	idle idleness

	// ciphers is nil until the first call, whose clearInput bytes are the only ones that are not encrypted.
	ciphers    *Ciphers
	capsule    []byte
	clearInput int64

	input    map[int64][]byte // by offset
	taken    int64
	reported int64 // taken, as the host last heard it
	inputEnd int64 // negative until it is known

	backlog []byte
	given   int64
	shares  map[uint64]*share // by call
	done    uint64            // calls below it have been forgotten
	exit    *Exit

	waiting       []*share // oldest first
	concurrent    bool
	left, aborted bool
}

// share is the part of the output that belongs to one call. Once fixed, it stays as it is.
type share struct {
	fixed  bool
	offset int64
	data   []byte
	filed  sync.Once
}

// serveSpool runs a script for the calls that come to the inherited listener, and
// removes dir once the script has ended and the host has left.
func serveSpool(dir string) {
	syscall.CloseOnExec(listenerFD)
	sweep(filepath.Dir(dir))
	left, leave := context.WithCancel(context.Background())
	aborted, abort := context.WithCancel(context.Background())
	s := &spool{dir: dir, leave: leave, abort: abort, input: map[int64][]byte{}, inputEnd: -1, shares: map[uint64]*share{}}
	s.changed.L = &s.mu
	s.watchIdleness()
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	context.AfterFunc(terminated, func() { s.update(s.giveUp) })
	go s.accept()

	exit := job{in: s, out: s, left: left, aborted: aborted}.run()
	s.update(func() { s.exit = &exit })
	<-left.Done()
	s.clear()
}

func (s *spool) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *spool) giveUp() {
	s.left, s.aborted = true, true
	s.abort()
	s.leave()
}

func (s *spool) accept() {
	for {
		fd, err := acceptPrivately(listenerFD)
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		go s.serve(os.NewFile(uintptr(fd), socketName))
	}
}

// acceptPrivately returns a connection that a script which starts meanwhile does not inherit.
func acceptPrivately(listener int) (int, error) {
	if _, err := unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, -1); err != nil {
		return 0, err
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, _, err := syscall.Accept(listener)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	return fd, err
}

func (s *spool) serve(conn *os.File) {
	defer func() { _ = conn.Close() }()
	word, err := bufio.NewReader(conn).ReadBytes('\n')
	if err != nil {
		return
	}
	request, err := parseRequest(word)
	if err == nil {
		err = s.takeKey(request)
	}
	if err != nil {
		_, _ = io.WriteString(conn, "the request arrived damaged\n")
		return
	}
	defer s.update(s.endCall)
	if s.beginCall(request.Stay) {
		_ = ToHost.writeFrame(conn, s.answer(request).body())
	}
}

// takeKey chooses the ciphers, if r is the first call.
func (s *spool) takeKey(r Request) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ciphers == nil && !r.Abort {
		s.ciphers, s.capsule, err = encapsulate(r.Key)
		s.clearInput = int64(len(r.Input))
	}
	return err
}

func (s *spool) answer(r Request) Reply {
	if !s.takeInput(r) {
		return Reply{BadFile: true}
	}
	reply, own := s.await(r)
	rest := own.data[min(int(r.Skip), len(own.data)):]
	if len(rest) > int(r.Limit) && r.AllowFile {
		// If this fails, the host finds no such file and asks for the output itself.
		own.filed.Do(func() { _ = os.WriteFile(OutputFile(s.dir, r.ID), own.data, 0o600) })
		reply.InFile, reply.FileSum = true, crc32.ChecksumIEEE(own.data)
		return reply
	}
	reply.Output = rest[:min(len(rest), int(r.Limit))]
	return reply
}

// takeInput queues the request's input for the script, and reports false if its file is bad.
func (s *spool) takeInput(r Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	isNew := r.Offset >= s.taken && s.input[r.Offset] == nil
	if r.FileSize > 0 {
		file := InputFile(s.dir, r.ID)
		r.Input, _ = os.ReadFile(file)
		_ = os.Remove(file)
		if isNew && (len(r.Input) != int(r.FileSize) || crc32.ChecksumIEEE(r.Input) != r.FileSum) {
			return false
		}
	}
	if isNew && len(r.Input) > 0 {
		s.input[r.Offset] = r.Input
	}
	if r.End {
		s.inputEnd = r.Offset + int64(max(len(r.Input), int(r.FileSize)))
	}
	if r.Abort {
		s.giveUp()
	}
	s.left = s.left || r.Leave
	s.leaveIfComplete()
	s.forget(r.Done)
	return true
}

// leaveIfComplete starts the script's last stretch, once all that a leaving host wrote has come.
func (s *spool) leaveIfComplete() {
	if !s.left {
		return
	}
	end := s.taken
	for len(s.input[end]) > 0 {
		end += int64(len(s.input[end]))
	}
	if end == s.inputEnd {
		s.leave()
	}
}

func (s *spool) forget(done uint64) {
	s.done = max(s.done, done)
	for id, old := range s.shares {
		if id < s.done {
			old.fixed = true
			delete(s.shares, id)
			if len(old.data) > 0 {
				_ = os.Remove(OutputFile(s.dir, id))
			}
		}
	}
}

// await waits until there is something to tell the call, and fixes its share.
func (s *spool) await(r Request) (Reply, *share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.shares[r.ID]
	if own == nil {
		own = &share{fixed: r.ID < s.done}
		s.shares[r.ID] = own
	}
	if !own.fixed {
		s.wait(r, own)
	}
	if !own.fixed {
		size := min(len(s.backlog), int(r.Share))
		own.fixed, own.offset, own.data = true, s.given, s.backlog[:size:size]
		s.backlog, s.given = s.backlog[size:], s.given+int64(size)
		s.changed.Broadcast()
	}
	s.reported = s.taken
	reply := Reply{Offset: own.offset, Size: uint32(len(own.data)), Backlog: uint32(len(s.backlog)), Taken: s.taken}
	if len(r.Key) > 0 {
		reply.Capsule = s.capsule
	}
	if s.exit != nil {
		reply.Exited, reply.Code, reply.Stderr = true, s.exit.Code, s.exit.Stderr
		reply.OutputSize = s.given + int64(len(s.backlog))
	}
	return reply, own
}

func (s *spool) wait(r Request, own *share) {
	if !slices.Contains(s.waiting, own) {
		s.waiting = append(s.waiting, own)
	}
	s.concurrent = s.concurrent || len(s.waiting) > 1
	if !s.concurrent {
		r.Wait = min(r.Wait, serialWait)
	}
	s.waiting = s.waiting[max(0, len(s.waiting)-max(1, int(r.Waiters))):]
	s.changed.Broadcast()
	expired := false
	timer := time.AfterFunc(r.Wait, func() { s.update(func() { expired = true }) })
	defer timer.Stop()
	for !expired && slices.Contains(s.waiting, own) && !s.hasNews(r) {
		s.changed.Wait()
		if n := len(s.backlog); n > 0 && n < int(r.Share) {
			s.mu.Unlock()
			time.Sleep(gather)
			s.mu.Lock()
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(w *share) bool { return w == own })
}

func (s *spool) hasNews(r Request) bool {
	if s.left {
		return false // The relay's own end answers these calls.
	}
	hasOutput := len(s.backlog) > 0 || s.exit != nil
	return hasOutput && r.Share > 0 || s.taken-s.reported >= Window/4
}

// Read returns the host's stream.
func (s *spool) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.input[s.taken] == nil && s.taken != s.inputEnd && !s.aborted {
		s.changed.Wait()
	}
	part := s.input[s.taken]
	if part == nil || s.aborted {
		return 0, io.EOF
	}
	n := copy(p, part)
	if s.taken >= s.clearInput {
		s.ciphers.Input.XORKeyStream(p[:n], p[:n])
	}
	delete(s.input, s.taken)
	s.taken += int64(n)
	if n < len(part) {
		s.input[s.taken] = part[n:]
	}
	if s.taken-s.reported >= Window/4 {
		s.changed.Broadcast()
	}
	return n, nil
}

// Write keeps the script's output for the calls to come.
func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.backlog) >= maxBacklog && !s.left {
		s.changed.Wait()
	}
	if !s.left {
		s.backlog = append(s.backlog, p...)
		added := s.backlog[len(s.backlog)-len(p):]
		s.ciphers.Output.XORKeyStream(added, added)
		s.changed.Broadcast()
	}
	return len(p), nil
}
