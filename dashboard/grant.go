package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	"github.com/sagagen/saga/internal/remote/broker"
)

// WithQueueToken lets workers that have the token serve the named queues through the API. The token is good for nothing else: no
// other queue, no other route and no page. The option can be repeated.
//
// With it, every request needs some token. So with no token for a user the handler serves only workers, and with an empty token or no
// queue it admits none of those.
func WithQueueToken(token string, queues ...string) Option {
	token = tidyToken(token)
	return option(func(a *access) {
		g := a.grantOf(token)
		if g == nil {
			g = &grant{digest: sha256.Sum256([]byte(token))}
			a.grants = append(a.grants, g)
		}
		g.queues = append(g.queues, queues...)
	})
}

// grant is a worker's token, and the queues that it may serve.
type grant struct {
	digest [sha256.Size]byte
	queues []string
}

var errOnlyQueues = refusal(http.StatusForbidden, "the token is only for claiming attempts from its queues, and reporting on them")

// grantOf returns nil unless the token is a limited one.
func (a *access) grantOf(token string) *grant {
	digest := sha256.Sum256([]byte(token))
	for _, g := range a.grants {
		if token != "" && hmac.Equal(digest[:], g.digest[:]) {
			return g
		}
	}
	return nil
}

// callerOf is for a request that has been admitted.
func (a *access) callerOf(r *http.Request) broker.Caller {
	if g := a.grantOf(bearer(r)); g != nil {
		return broker.Caller{Key: hex.EncodeToString(g.digest[:]), Queues: g.queues}
	}
	return broker.Caller{HasAllQueues: true}
}
