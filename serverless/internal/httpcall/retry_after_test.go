package httpcall

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { // its clock begins with the year 2000
		for _, c := range []struct {
			retryAfter, date string
			want             time.Duration
		}{
			{"60", "", time.Minute},
			{"", "", 0},
			{"-5", "", 0},
			{"soon", "", 0},
			{"1790000000", "", longestWait},
			{"99999999999999999999999", "", longestWait},
			{"Sat, 01 Jan 2000 00:02:00 GMT", "", 2 * time.Minute},
			{"Saturday, 01-Jan-00 00:02:00 GMT", "", 2 * time.Minute},
			{"Sat, 01 Jan 2000 05:02:00 GMT", "Sat, 01 Jan 2000 05:00:00 GMT", 2 * time.Minute},
			{"Fri, 31 Dec 1999 00:00:00 GMT", "", 0},
		} {
			if got := RetryAfter(http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}); got != c.want {
				t.Errorf("%q on %q gives %v, want %v", c.retryAfter, c.date, got, c.want)
			}
		}
	})
}
