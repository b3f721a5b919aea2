package dashboard_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

var errNoCourier = errors.New("no courier")

// outsider is a worker in another language, with an API process of its own. Every answer that it gets is held to the document.
type outsider struct {
	*visitor
	r     *rig.Rig
	token string
}

func newOutsider(t *testing.T, r *rig.Rig, opts ...runtime.ClientOption) *outsider {
	return &outsider{visitor: visit(t, dashboard.New(runtime.NewAdmin(r.Store(), opts...)), home), r: r}
}

// outsideStep declares a step on the queue pci, as sagagen would.
func outsideStep(r *rig.Rig, name string) *rig.Step {
	s := r.Step(name).On("pci")
	s.Output, s.Params = reflect.TypeFor[string](), []string{"card"}
	return s
}

// chargeThenFail declares a workflow whose step Charge is always rolled back.
func chargeThenFail(r *rig.Rig) (*rig.Step, *rig.Workflow) {
	charge := outsideStep(r, "Charge")
	return charge, r.Sequence(charge, r.Plain("Ship").Fails(errNoCourier))
}

// object returns a JSON object that has the members, each of which is given as JSON.
func object(members ...string) string { return "{" + strings.Join(members, ", ") + "}" }

func claimBody(more ...string) string {
	return object(append(more, fmt.Sprintf(`"claim_id": %q, "queues": ["pci"]`, rand.Text()))...)
}

func (o *outsider) post(address, body string) *page {
	o.t.Helper()
	return o.call(http.MethodPost, "attempt/"+address, body, "Authorization", "Bearer "+o.token)
}

// poll makes one claim, and returns its attempt or nil.
func (o *outsider) poll(seconds int, body string) *wire.Attempt {
	o.t.Helper()
	return decode[wire.Claim](o.post(fmt.Sprint("claim?wait_seconds=", seconds), body).is(http.StatusOK).body).Attempt
}

// claim waits for an attempt, which must be at the handler.
func (o *outsider) claim(handler string, more ...string) *wire.Attempt {
	o.t.Helper()
	a := o.poll(60, claimBody(more...))
	if a == nil || a.Name != handler {
		o.t.Fatalf("claimed %+v, want an attempt at %s", a, handler)
	}
	return a
}

func (o *outsider) findsNothing(more ...string) {
	o.t.Helper()
	if a := o.poll(0, claimBody(more...)); a != nil {
		o.t.Fatalf("claimed %+v, want nothing", a)
	}
}

func (o *outsider) send(verb string, a *wire.Attempt, more ...string) *page {
	o.t.Helper()
	return o.post(verb, object(append(more, fmt.Sprintf(`"ticket": %q`, a.Ticket))...))
}

// gets makes a call about an attempt, and checks its outcome.
func (o *outsider) gets(outcome, verb string, a *wire.Attempt, more ...string) wire.AttemptStatus {
	o.t.Helper()
	status := http.StatusConflict
	if outcome == "accepted" {
		status = http.StatusOK
	}
	got := decode[wire.AttemptStatus](o.send(verb, a, more...).is(status).body)
	if string(got.Outcome) != outcome || (got.Error == nil) != (outcome == "accepted") {
		o.t.Fatalf("%s: got %+v, want %s", verb, got, outcome)
	}
	return got
}

// freeze makes it as if the worker had been silent for its whole lease.
func (o *outsider) freeze(a *wire.Attempt) {
	o.t.Helper()
	offer := o.r.Offers(a.Instance.ID)[0]
	_, err := o.r.DB().ExtendOffer(o.r.Ctx, offer.ID, offer.Key, offer.Holder, offer.Claimed.Add(time.Microsecond))
	o.r.Must(err)
	time.Sleep(time.Millisecond) // virtual time has not moved since the claim
}

// refuses checks an error's status and the parts of its message.
func (p *page) refuses(status int, parts ...string) {
	p.t.Helper()
	message := decode[wire.Failure](p.is(status).body).Error.Message
	for _, part := range parts {
		if !strings.Contains(message, part) {
			p.t.Errorf("the error %.300q lacks %q", message, part)
		}
	}
}

func wantJSON(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := string(must(json.Marshal(got))); text != want {
		t.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}
