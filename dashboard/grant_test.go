package dashboard_test

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

const pciToken, gpuToken = "token-for-the-vault", "token-for-the-renderer"

func TestQueueTokenOpensNothingButTheWorkersRoutes(t *testing.T) {
	withSite(t, func(s *site) {
		s.order("reviewed", reviewed)
		limited := dashboard.WithQueueToken(pciToken, "pci")
		for _, v := range []*visitor{s.with(limited, dashboard.WithToken(token)), s.with(limited), s.with(dashboard.WithToken(pciToken), limited)} {
			for _, r := range dashboard.Routes() {
				if strings.HasPrefix(r.Path, "/assets/") || strings.HasPrefix(r.Path, "/sign-") {
					continue
				}
				for _, wrong := range []string{"", "Bearer ", "Bearer " + gpuToken} {
					v.ask(r.Method, r.Path, "", "Authorization", wrong).is(http.StatusUnauthorized)
				}
				if strings.HasPrefix(r.Path, apiRoot+"/attempt/") {
					v.ask(r.Method, r.Path, "", "Authorization", "Bearer "+pciToken).is(http.StatusBadRequest)
				} else if p := v.ask(r.Method, r.Path+"?id=reviewed", "", "Authorization", "Bearer "+pciToken).is(http.StatusForbidden); strings.Contains(p.body, "Order") {
					s.t.Errorf("%s names a workflow", r.Path)
				}
			}
			for _, typed := range []string{pciToken, ""} {
				v.get("").click("Sign in", "token", typed).is(http.StatusUnauthorized)
			}
			// Nor does a session outlast its token's becoming a worker's.
			v.withCookie(signedIn(s.with(dashboard.WithToken(pciToken)), pciToken)).is(http.StatusUnauthorized)
		}
		s.reaches("reviewed", runtime.StatusWaiting)

		claim := func(given string, opts ...dashboard.Option) *page {
			return s.with(opts...).ask(http.MethodPost, "api/v1/attempt/claim?wait_seconds=1", claimBody(), "Authorization", "Bearer "+given)
		}
		claim(token, limited, dashboard.WithToken(token)).is(http.StatusOK)
		claim(pciToken, limited, dashboard.WithQueueToken(pciToken, "gpu")).is(http.StatusOK)
		claim(pciToken, limited, dashboard.ReadOnly()).is(http.StatusForbidden)
		claim(pciToken, dashboard.WithQueueToken(pciToken)).is(http.StatusForbidden)
		claim("", dashboard.WithQueueToken("", "pci")).is(http.StatusUnauthorized)
	})
}

// edited returns the attempt with a ticket in which the pattern is replaced, and whose checksum is right.
func edited(t *testing.T, a *wire.Attempt, pattern, replacement string) *wire.Attempt {
	data := must(base64.RawURLEncoding.DecodeString(a.Ticket))
	data = data[:len(data)-crc32.Size]
	if !regexp.MustCompile(pattern).Match(data) {
		t.Fatalf("the ticket %s has no %s", data, pattern)
	}
	data = regexp.MustCompile(pattern).ReplaceAll(data, []byte(replacement))
	return &wire.Attempt{Ticket: base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))}
}

func TestForeignAndForgedTicketsChangeNothing(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		_, wf := chargeThenFail(r)
		w := r.Worker()
		api := visit(t, dashboard.New(runtime.NewAdmin(r.Store()), dashboard.WithQueueToken(pciToken, "pci"), dashboard.WithQueueToken(gpuToken, "gpu")), home)
		own, foreign := &outsider{api, r, pciToken}, &outsider{api, r, gpuToken}
		id, bystander := wf.Start(), wf.Start(runtime.WithID("bystander"), runtime.StartAt(time.Now().Add(time.Hour)))
		foreign.post("claim", claimBody()).refuses(http.StatusForbidden, `the queue "pci"`)
		foreign.post("claim", `{"claim_id": "0123456789abcdef", "queues": ["gpu", "pci"]}`).refuses(http.StatusForbidden, `the queue "pci"`)
		a := own.claim("Charge")
		w.Stop()

		moved := edited(t, a, `"pci"`, `"gpu"`)
		for verb, more := range map[string][]string{"heartbeat": {`"checkpoint": 1`}, "complete": {`"result": "forged"`}, "fail": {`"message": "forged"`}, "release": nil} {
			foreign.send(verb, a, more...).refuses(http.StatusForbidden, `the queue "pci"`)
			foreign.send(verb, moved, more...).refuses(http.StatusBadRequest, "not the one that was issued")
			own.send(verb, edited(t, a, `"holder":-\d+`, `"holder":-5`), more...).refuses(http.StatusBadRequest, "not the one that was issued")
			for _, damaged := range []*wire.Attempt{{Ticket: "x"}, {Ticket: a.Ticket[1:]}, {Ticket: a.Ticket[:len(a.Ticket)-4]}, edited(t, a, `"holder":-`, `"holder":`)} {
				own.send(verb, damaged, more...).refuses(http.StatusBadRequest, "send it back unchanged")
			}
			own.gets("lost", verb, edited(t, a, `"instance":"[^"]*"`, `"instance":"YnlzdGFuZGVy"`), more...)
			own.gets("lost", verb, edited(t, a, `"op":1`, `"op":2`), more...)
		}
		own.send("complete", edited(t, a, `"output":\{[^}]*\}`, `"output":{"kind":"any"}`), `"result": 7`).refuses(http.StatusBadRequest, "want string")

		own.gets("accepted", "heartbeat", edited(t, a, `"queues":\[`, `"queues":["gpu",`))
		if workers := must(r.Admin().Workers(r.Ctx)); len(workers) != 1 || workers[0].CanTake("gpu", "Render", "") {
			t.Errorf("the workers are %+v", workers)
		}

		own.gets("accepted", "complete", a, `"result": "receipt"`)
		foreign.gets("lost", "complete", moved, `"result": "forged"`) // the offer is gone, so only the history can tell
		if sent := len(must(r.DB().Inbox(r.Ctx, id, 0, 10))) + len(must(r.DB().Inbox(r.Ctx, bystander, 0, 10))); sent != 1 {
			t.Errorf("%d messages were sent, want only the true result", sent)
		}
	})
}
