package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/store/sqlite"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// customer makes Ann's requests. Each returns the status and the body.
type customer struct {
	*testing.T
	client *http.Client
	site   string
}

func (c customer) request(method, path, key, body string) string {
	request, err := http.NewRequestWithContext(c.Context(), method, c.site+path, strings.NewReader(body))
	must(c.T, err)
	request.Header.Set("Idempotency-Key", key)
	response, err := c.client.Do(request)
	must(c.T, err)
	defer func() { must(c.T, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	must(c.T, err)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(text)))
}

func (c customer) look() string { return c.request("GET", "/carts/ann", "", "") }

func (c customer) add(key, sku string) string {
	return c.request("POST", "/carts/ann/items", key, fmt.Sprintf(`{"sku":%q}`, sku))
}

func (c customer) checkOut(key string) string {
	return c.request("POST", "/carts/ann/checkout", key, "")
}

func (c customer) want(got, prefix string) {
	c.Helper()
	if !strings.HasPrefix(got, prefix) {
		c.Errorf("got %s, want %s", got, prefix)
	}
}

func (c customer) wantLog(world *services, want ...string) {
	c.Helper()
	if got := world.Log(); !slices.Equal(got, want) {
		c.Errorf("the services saw %q, want %q", got, want)
	}
}

func TestProgramServesACartOnLoopback(t *testing.T) {
	st, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "saga.db"))
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- serve(ctx, st, listener) }()
	defer func() {
		stop()
		must(t, <-served)
		must(t, st.Close())
	}()

	ann := customer{t, http.DefaultClient, "http://" + listener.Addr().String()}
	ann.want(ann.add("1", "lamp"), `200 {"items":["lamp"],"cents":4000}`)
	ann.want(ann.checkOut("2"), `200 {"items":["lamp"],"cents":4000,"paid_by":`)
	ann.want(ann.look(), `200 {"items":["lamp"],"cents":4000,"paid_by":`)
}

// direct hands requests straight to a handler, since virtual time stands still while a goroutine waits for a socket.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

func open(t *testing.T, env *sagatest.Env) (customer, *services) {
	client := &http.Client{Transport: direct{newServer(env.Client(), "secret")}}
	world := &services{client: client, webhook: "/webhook", secret: "secret"}
	RegisterShop(env.Worker(), world, world)
	return customer{t, client, ""}, world
}

func TestRepeatedRequestsGetTheirFirstRepliesAndRunNothing(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		ann, world := open(t, env)
		for range 2 {
			ann.want(ann.add("1", "lamp"), `200 {"items":["lamp"],"cents":4000}`)
			ann.want(ann.add("2", "lamp"), `200 {"items":["lamp","lamp"],"cents":8000}`)
			ann.want(ann.checkOut("3"), `200 {"items":["lamp","lamp"],"cents":8000,"paid_by":"acme"}`)
		}
		ann.want(ann.checkOut("4"), "410")
		ann.wantLog(world, "reserve lamp", "reserve lamp", "charge $80 by acme")

		ann.want(ann.add("5", "rug"), `200 {"items":["rug"],"cents":15000}`)
		ann.want(ann.checkOut("3"), `200 {"items":["lamp","lamp"]`)
		ann.want(ann.look(), `200 {"items":["rug"],"cents":15000}`)
	})
}

func TestBadRequestsAreRefusedAndLeaveTheCartAsItWas(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		ann, world := open(t, env)
		ann.want(ann.add("1", ""), "400")
		ann.want(ann.add("", "lamp"), "400 the header Idempotency-Key is missing")
		ann.want(ann.request("POST", "/carts/ann/items", "2", "lamp"), "400")
		ann.want(ann.request("POST", "/webhook", "", `{"cart":"cart-ann","payment":"p","ok":true}`), "401")
		ann.want(ann.checkOut("3"), "404")
		ann.want(ann.look(), "404")

		ann.want(ann.add("4", "moon"), "409 the item is sold out")
		ann.want(ann.checkOut("5"), "409 the cart is empty")
		ann.want(ann.add("6", "lamp"), `200 {"items":["lamp"],"cents":4000}`)
		ann.want(ann.checkOut("6"), "400")
		ann.wantLog(world, "reserve lamp")
	})
}

func TestSecondProviderPaysIfTheFirstIsSlowAndTheFirstIsVoided(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		ann, world := open(t, env)
		ann.want(ann.add("1", "rug"), "200")
		ann.want(ann.checkOut("2"), `200 {"items":["rug"],"cents":15000,"paid_by":"bolt"}`)
		ann.wantLog(world, "reserve rug", "charge $150 by acme", "charge $150 by bolt", "undo charge $150 by acme")
		if !world.post(Settled{Cart: "cart-ann", Payment: "late", OK: true}) {
			t.Error("the provider was told to repeat a verdict that has come too late")
		}
	})
}

func TestFailedPaymentIsVoidedAndLeavesTheCartOpen(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		ann, world := open(t, env)
		ann.want(ann.add("1", "piano"), "200")
		ann.want(ann.checkOut("2"), "402")
		ann.want(ann.look(), `200 {"items":["piano"],"cents":900000}`)
		if got := world.Standing(); !slices.Equal(got, []string{"reserve piano"}) {
			t.Errorf("what stands is %q", got)
		}
	})
}

func TestCheckoutThatOutlastsItsRequestIsAnsweredOnARepeat(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		ann, world := open(t, env)
		world.secret = "wrong" // so no verdict arrives
		ann.want(ann.add("1", "lamp"), "200")
		ann.want(ann.checkOut("2"), "503")
		time.Sleep(time.Minute)
		ann.want(ann.checkOut("2"), "402")
		ann.wantLog(world, "reserve lamp", "charge $40 by acme", "charge $40 by bolt", "undo charge $40 by acme", "undo charge $40 by bolt")
	})
}

func TestAbandonedCartReleasesItsStock(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		ann, world := open(t, env)
		ann.want(ann.add("1", "lamp"), "200")
		time.Sleep(29 * time.Minute)
		ann.want(ann.add("2", "rug"), `200 {"items":["lamp","rug"]`)
		time.Sleep(31 * time.Minute)
		ann.wantLog(world, "reserve lamp", "reserve rug", "undo reserve rug", "undo reserve lamp")
		ann.want(ann.look(), `200 {"cents":0}`)
		ann.want(ann.add("3", "lamp"), `200 {"items":["lamp"],"cents":4000}`)
	})
}

// insist repeats a request until it has an answer.
func insist(request func() string) string {
	for {
		if answer := request(); !strings.HasPrefix(answer, "503") {
			return answer
		}
		time.Sleep(time.Second)
	}
}

func TestCustomerPaysOnceIfToldSoAndOtherwiseNothingStands(t *testing.T) {
	sagatest.Explore(t, func(t *testing.T, env *sagatest.Env) func() error {
		ann, world := open(t, env)
		insist(func() string { return ann.add("1", "rug") })
		answer := insist(func() string { return ann.checkOut("2") })
		return func() error {
			var want []string
			for _, provider := range []string{"acme", "bolt"} {
				if answer == `200 {"items":["rug"],"cents":15000,"paid_by":"`+provider+`"}` {
					want = []string{"charge $150 by " + provider, "reserve rug"}
				}
			}
			if got := world.Standing(); !slices.Equal(got, want) {
				return fmt.Errorf("Ann was told %s, and what stands is %q", answer, got)
			}
			return nil
		}
	})
}
