package upgrade

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A step is the calls of one handler for one instance.
type step struct{ instance, handler string }

// ledger is the bank behind every worker. It has one entry for each key, however often it is called with it. A call that it
// declines is entered too, since a step that has failed is undone like any other.
type ledger struct {
	*testing.T

	mu       sync.Mutex
	entries  []call
	arrivals map[step]int
	declines map[step]bool
	holds    map[step]bool // the first call is entered, and never answered
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var c call
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &c) != nil {
		w.WriteHeader(http.StatusBadRequest) // the caller was killed as it called
		return
	}
	switch declined, held := l.enter(c); {
	case declined:
		w.WriteHeader(http.StatusPaymentRequired)
	case held:
		<-r.Context().Done()
	}
}

func (l *ledger) enter(c call) (declined, held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := step{c.Instance, c.Handler}
	l.arrivals[s]++
	if slices.ContainsFunc(l.entries, func(e call) bool { return e.Undoes == c.Key }) {
		l.Errorf("%s of %s was called after it had been undone", c.Handler, c.Instance)
	}
	// An approval is an event, so the ledger has no entry for it.
	if c.Undoes != "" && c.Handler != "Revoke" && !slices.ContainsFunc(l.entries, func(e call) bool { return e.Key == c.Undoes }) {
		l.Errorf("%s of %s undoes something that was never done", c.Handler, c.Instance)
	}
	if !slices.Contains(l.entries, c) {
		l.entries = append(l.entries, c)
	}
	return l.declines[s], l.holds[s] && l.arrivals[s] == 1
}

func (l *ledger) decline(s step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.declines[s] = true
}

func (l *ledger) hold(s step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holds[s] = true
}

func (l *ledger) calls(s step) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.arrivals[s]
}

// statement returns the handlers of an instance's entries, in order.
func (l *ledger) statement(id string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var handlers []string
	for _, e := range l.entries {
		if e.Instance == id {
			handlers = append(handlers, e.Handler)
		}
	}
	return strings.Join(handlers, " ")
}
