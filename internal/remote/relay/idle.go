package relay

import (
	"os"
	"path/filepath"
	"time"
)

// lapsedName is the file that tells later calls that the relay left after a ShortStay, and was not killed.
const lapsedName = "lapsed"

// idleness is what a spool knows of the pauses between calls.
type idleness struct {
	stay Stay
	// calls counts those that are being answered, and lastCall is when one last ended.
	calls    int
	lastCall time.Time
	// longestPause lengthens the stay, for a provider that is slow.
	longestPause time.Duration
	timer        *time.Timer
	lapsed       bool
}

func (i *idleness) limit() time.Duration { return min(i.stay.For+2*i.longestPause, LongStay) }

func (s *spool) watchIdleness() {
	s.idle = idleness{stay: Stay{For: LongStay}, lastCall: time.Now()}
	s.idle.timer = time.AfterFunc(LongStay, func() { s.update(s.leaveIfIdle) })
}

// beginCall reports false if the relay has lapsed, and must take no more input.
func (s *spool) beginCall(stay Stay) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle.calls == 0 {
		s.idle.longestPause = max(s.idle.longestPause, time.Since(s.idle.lastCall))
	}
	s.idle.calls++
	if stay.Since > s.idle.stay.Since {
		s.idle.stay = stay
	}
	return !s.idle.lapsed
}

func (s *spool) endCall() {
	s.idle.calls--
	s.idle.lastCall = time.Now()
	s.idle.timer.Reset(s.idle.limit())
}

func (s *spool) leaveIfIdle() {
	if s.idle.calls > 0 || time.Since(s.idle.lastCall) < s.idle.limit() {
		return
	}
	if s.idle.stay.For < LongStay && !s.left {
		s.idle.lapsed = os.WriteFile(filepath.Join(s.dir, lapsedName), nil, 0o600) == nil
	}
	s.giveUp()
}

// clear removes the spool. After a lapse it leaves two empty files, for the host's last call or the next sweep.
func (s *spool) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.idle.lapsed {
		_ = os.RemoveAll(s.dir)
		return
	}
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		// With the socket there, a late copy of the first call starts no second relay.
		if name := entry.Name(); name != lapsedName && name != socketName {
			_ = os.Remove(filepath.Join(s.dir, name))
		}
	}
}

func hasLapsed(spool string) bool {
	_, err := os.Lstat(filepath.Join(spool, lapsedName))
	return err == nil
}
