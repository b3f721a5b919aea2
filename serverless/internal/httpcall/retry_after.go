package httpcall

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// longestWait bounds what a server can ask for. Some send a Unix time by mistake, which would be a wait of decades.
const longestWait = 24 * time.Hour

// RetryAfter returns the wait that the headers of a response ask for, up to a day. It is zero if they ask for none, or
// for one that cannot be read. A date is compared with the server's own clock, if the response shows that.
func RetryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(longestWait/time.Second))) * time.Second
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), longestWait)
}
