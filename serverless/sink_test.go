package serverless_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// inProcess is a transport that needs no network, and so works in virtual time.
type inProcess http.HandlerFunc

func (f inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	f(answer, r)
	return answer.Result(), nil
}

func TestASinkIsLeftAloneWhenItAsks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answers     []string // a status, and perhaps a Retry-After; then 202
		instances   int      // started 10 seconds apart
		putOff      int      // how many events have an attempt that sent nothing
		want, fails string
	}{
		"429 with seconds":          {answers: []string{"429 60"}, instances: 1, want: "0s 1m0s"},
		"503 with a date":           {answers: []string{"503 Sat, 01 Jan 2000 00:05:00 GMT"}, instances: 1, want: "0s 5m0s"},
		"other events wait too":     {answers: []string{"429 60"}, instances: 2, putOff: 1, want: "0s 1m0s 1m0s"},
		"a last second is awaited":  {answers: []string{"429 11", "202", "202"}, instances: 2, want: "0s 11s 11s"},
		"the waits still grow":      {answers: []string{"429 1", "429 1", "429 1"}, instances: 1, want: "0s 1s 3s 7s"},
		"410 is not tried again":    {answers: []string{"410 60"}, instances: 1, want: "0s", fails: "the sink answered 410 Gone"},
		"any other status is tried": {answers: []string{"404"}, instances: 1, want: "0s 1s"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := &transcript{}
			sink := inProcess(func(w http.ResponseWriter, _ *http.Request) {
				tr.mu.Lock()
				defer tr.mu.Unlock()
				status := http.StatusAccepted
				if n := len(tr.lines); n < len(c.answers) {
					_, _ = fmt.Sscan(c.answers[n], &status)
					w.Header().Set("Retry-After", strings.TrimSpace(c.answers[n][3:]))
				}
				tr.lines = append(tr.lines, time.Since(tr.began).Round(time.Second).String())
				w.WriteHeader(status)
			})
			defs := load(t, folder(t, "w.yaml", `id: w
events: [{name: E, type: done, kind: produced}]
states: [{name: S, type: inject, data: {}, end: {produceEvents: [eventRef: E]}}]`),
				serverless.WithSinkURL("http://sink.test/"), serverless.WithHTTPClient(&http.Client{Transport: sink}))
			sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
				tr.began = time.Now()
				must(t, defs.Register(env.Worker()))
				var ids []string
				for range c.instances {
					id, err := env.Client().Start(t.Context(), "w", nil)
					must(t, err)
					ids = append(ids, id)
					time.Sleep(10 * time.Second)
				}
				putOff := 0
				for _, id := range ids {
					if err := env.Client().Result(t.Context(), id, nil); c.fails != "" {
						wantError(t, err, c.fails)
					} else {
						must(t, err)
					}
					history, err := env.Admin().Export(t.Context(), id)
					if must(t, err); strings.Contains(string(history), "asked for a pause") {
						putOff++
					}
				}
				if putOff != c.putOff {
					t.Errorf("%d events were put off, want %d", putOff, c.putOff)
				}
				if got := strings.Join(tr.lines, " "); got != c.want {
					t.Errorf("the sink got events after %s, want %s", got, c.want)
				}
			})
		})
	}
}
