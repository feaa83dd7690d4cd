package wire

import "time"

const (
	// rateMemory is how much busy time the rate is averaged over.
	rateMemory = 500 * time.Millisecond
	// A rate is reported once it rests on this much time or this many bytes.
	minRateTime  = 30 * time.Millisecond
	minRateBytes = 4 << 20
	// burstBytes is the least that a burst is timed over, and burstMemory how long the best one counts.
	burstBytes  = 128 << 10
	burstMemory = time.Second
)

// delivery is a prompt acknowledgement.
type delivery struct {
	pos    int64
	at     time.Time
	queued time.Time // when Send took the last byte acknowledged
}

// meter estimates a link's round trip and rate. The rate counts only time in
// which the link had data waiting: a sender that compresses harder on a slow link
// must not mistake its own slowness for the link's.
type meter struct {
	roundTrip time.Duration // the shortest seen; 0 if unknown
	timedPos  int64         // of the request being timed; 0 if none
	timedAt   time.Time

	last  delivery // zero after an interruption
	bytes float64
	busy  time.Duration

	// The burst being timed left from burstPos on, at burstStart, which is zero if there is none.
	burstPos   int64
	burstStart time.Time
	// best is the highest rate of a recent burst, and bestAt its end.
	best   float64
	bestAt time.Time
}

// sending notes that a stretch of bytes is about to be written, from pos on.
func (m *meter) sending(pos, unsent int64, now time.Time) {
	if m.burstStart.IsZero() && unsent >= burstBytes {
		m.burstPos, m.burstStart = pos, now
	}
}

func (m *meter) burst(now time.Time) float64 {
	if now.Sub(m.bestAt) > burstMemory {
		return 0
	}
	return m.best
}

func (m *meter) asked(pos int64, now time.Time) {
	if m.timedPos == 0 {
		m.timedPos, m.timedAt = pos, now
	}
}

func (m *meter) interrupt() { m.last = delivery{} }

func (m *meter) answered(d delivery) {
	if m.timedPos != 0 && d.pos >= m.timedPos {
		if took := d.at.Sub(m.timedAt); m.roundTrip == 0 || took < m.roundTrip {
			m.roundTrip = max(took, 1)
		}
		m.timedPos = 0
	}
	if !m.burstStart.IsZero() && d.pos-m.burstPos >= burstBytes {
		if rate := float64(d.pos-m.burstPos) / max(d.at.Sub(m.burstStart), 1).Seconds(); rate >= m.burst(d.at) {
			m.best, m.bestAt = rate, d.at
		}
		m.burstStart = time.Time{}
	}
	// The link was busy if these bytes were waiting when the previous ones left.
	if m.last.pos != 0 && (d.queued.Equal(m.last.queued) || m.last.at.Sub(d.queued) >= m.roundTrip) {
		if m.busy > rateMemory {
			m.bytes *= float64(rateMemory) / float64(m.busy)
			m.busy = rateMemory
		}
		m.bytes += float64(d.pos - m.last.pos)
		m.busy += d.at.Sub(m.last.at)
	}
	m.last = d
}

func (m *meter) rate() float64 {
	if m.busy == 0 || m.busy < minRateTime && m.bytes < minRateBytes {
		return 0
	}
	return m.bytes / m.busy.Seconds()
}
