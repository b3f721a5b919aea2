package sqlstore

import (
	"sync"
	"time"
)

// clockLife is how long a reading of the database's clock is used. Two clocks drift apart by a few milliseconds in that
// time.
const clockLife = 30 * time.Second

// clockEstimate tells the database's time without asking. It errs on the early side, by less than a round trip.
type clockEstimate struct {
	mu      sync.Mutex
	micros  int64     // the database's time was at least this
	at      time.Time // at this moment
	checked time.Time // when the last reading came
}

// observe takes a reading that was asked for at sent, and has just come. An estimate that agrees with it is kept, so
// that a slow answer does not set the estimate back.
func (c *clockEstimate) observe(micros int64, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.checked.IsZero() || c.when(now) < micros || c.when(sent) > micros {
		c.micros, c.at = micros, now
	}
	c.checked = now
}

func (c *clockEstimate) when(t time.Time) int64 { return c.micros + t.Sub(c.at).Microseconds() }

// now returns the estimate. It reports false if there has been no reading lately.
func (c *clockEstimate) now() (int64, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	return c.when(now), !c.checked.IsZero() && now.Sub(c.checked) < clockLife
}
