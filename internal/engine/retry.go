package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/sagagen/saga/internal/history"
)

// longestDelay keeps a policy with no cap from overflowing.
const longestDelay = 100 * 365 * 24 * time.Hour

// retryDelay returns the wait after failed attempt n. The jitter comes from the key, which is random, so that the
// engine needs no source of chance.
func retryDelay(p history.Policy, n int, key string) time.Duration {
	d := float64(p.Delay)
	switch p.Backoff {
	case history.Linear:
		d *= float64(n)
	case history.Exponential:
		d = math.Ldexp(d, n-1)
	}
	if p.MaxDelay > 0 {
		d = min(d, float64(p.MaxDelay))
	}
	sum := sha256.Sum256([]byte(key + "#" + strconv.Itoa(n)))
	chance := float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
	return time.Duration(min(d*(1+p.Jitter*chance), float64(longestDelay)))
}
