package spritesim

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Faults is a set of misbehaviours. Each is deterministic. A *Faults is a flag.Value.
type Faults uint

// The faults that users of the real service have reported.
const (
	// StdoutLoss silently drops stdout past an exec's first 512 KiB: one message
	// in every 2 MiB, and seven in eight while the client has been silent for
	// 512 KiB. That loses about three quarters of a plain 4 MiB download.
	StdoutLoss Faults = 1 << iota
	// LateAttach starts a process before its socket, and keeps only the last
	// 16 KiB of what it prints meanwhile.
	LateAttach
	// StderrAsStdout delivers every other stderr message as stdout.
	StderrAsStdout
	// LostShortExec closes every third exec with no output and no exit, if it
	// ends within 200 ms.
	LostShortExec
	// SlowClose keeps the socket open for 5 s after the exit.
	SlowClose
	// SlowWake answers 503 while a Sprite wakes.
	SlowWake
	// RateLimit answers every fifth request with 429.
	RateLimit
	// OpenRestoreStream never closes a restore's stream.
	OpenRestoreStream
	// LateRestore answers a restore before it has happened. Every other such reply ends with no verdict.
	LateRestore
	// OddLists gives lists in the other shapes that Fly's documents and users describe:
	// sessions as a bare array, with numbers for ids and commands without their arguments;
	// a last page of Sprites that claims to have more; and checkpoint times out of order.
	OddLists
	// CheckpointError fails every checkpoint and restore inside a 200.
	CheckpointError

	// Survivable is every fault that a careful client works through.
	Survivable = CheckpointError - 1
)

const (
	lossThreshold  = 512 << 10
	lossInterval   = 2 << 20
	attachDelay    = 50 * time.Millisecond
	earlyOutput    = 16 << 10
	shortExec      = 200 * time.Millisecond
	shortExecEvery = 3
	closeDelay     = 5 * time.Second
	wakeDelay      = 300 * time.Millisecond
	restoreDelay   = 500 * time.Millisecond
	rateLimitEvery = 5
)

// faultNames is in the order of the constants.
var faultNames = []string{
	"stdout-loss", "late-attach", "stderr-as-stdout", "lost-short-exec", "slow-close",
	"slow-wake", "rate-limit", "open-restore-stream", "late-restore", "odd-lists", "checkpoint-error",
}

func (f Faults) String() string {
	var names []string
	for i, name := range faultNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// Set adds the faults in a comma-separated list of names; "survivable" is Survivable.
func (f *Faults) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		switch i := slices.Index(faultNames, name); {
		case i >= 0:
			*f |= 1 << i
		case name == "survivable":
			*f |= Survivable
		default:
			return fmt.Errorf("unknown fault %q: choose from %s", name, strings.Join(faultNames, ", "))
		}
	}
	return nil
}

// SetFaults replaces the faults, for requests that arrive from now on.
func (s *Server) SetFaults(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
}

func (s *Server) has(f Faults) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults&f != 0
}

// Request is what a Hook sees.
type Request struct {
	// N counts requests from 1, since the last SetHook.
	N      int
	Method string
	URL    *url.URL
	Header http.Header
}

// Hook observes a request before it is served and decides its fate. It may
// block, and may be called from several goroutines at once.
type Hook func(Request) Action

// Action is the fate of one request.
type Action int

// The actions of a Hook.
const (
	// Pass serves the request.
	Pass Action = iota
	// Fail answers 500 and changes nothing.
	Fail
	// Hang changes nothing, and is silent until the client goes away.
	Hang
	// LoseReply carries the request out, then drops the connection unanswered.
	// An exec is cut at its first output or its exit.
	LoseReply
)

// SetHook installs a hook, or removes it if nil, and restarts the request count.
func (s *Server) SetHook(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook, s.requests = hook, 0
}

// muted marks the response of an exec whose results must not reach the client.
type muted struct{ http.ResponseWriter }

func (m muted) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (a Action) apply(routes http.Handler, w http.ResponseWriter, r *http.Request) {
	switch {
	case a == Pass:
		routes.ServeHTTP(w, r)
	case a == Fail:
		replyError(w, http.StatusInternalServerError, "injected failure")
	case a == Hang:
		// net/http notices a departed client only once the body is read.
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case isUpgrade(r):
		routes.ServeHTTP(muted{w}, r)
	default:
		routes.ServeHTTP(muted{httptest.NewRecorder()}, r)
		panic(http.ErrAbortHandler)
	}
}

// lossy decides which stdout messages StdoutLoss drops.
type lossy struct {
	total, sinceClient, nextDrop, overrun int
}

func (l *lossy) drops(size int, clientSpoke bool) bool {
	if clientSpoke {
		l.sinceClient = 0
	}
	l.total += size
	l.sinceClient += size
	if l.total > lossThreshold+l.nextDrop {
		l.nextDrop += lossInterval
		return true
	}
	if l.sinceClient <= lossThreshold {
		return false
	}
	l.overrun++
	return l.overrun%8 != 0
}
