package broker_test

import (
	"context"
	"crypto/rand"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sagagen/saga/internal/remote/broker"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
)

var anyone = broker.Caller{HasAllQueues: true}

// counted counts some of the calls on a store.
type counted struct {
	storage.Store
	looks, leases atomic.Int64
}

func (c *counted) Routes(ctx context.Context, queues []string) ([]storage.RouteHead, time.Time, error) {
	c.looks.Add(1)
	return c.Store.Routes(ctx, queues)
}

func (c *counted) Register(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	c.leases.Add(1)
	return c.Store.Register(ctx, owner, lease)
}

func (c *counted) Renew(ctx context.Context, owner int64, lease time.Duration) (time.Time, error) {
	c.leases.Add(1)
	return c.Store.Renew(ctx, owner, lease)
}

func newClaim(wait time.Duration) broker.Claim {
	return broker.Claim{ID: rand.Text(), Worker: broker.Worker{Name: "py", Queues: []string{"pci"}}, Lease: time.Minute, Wait: wait}
}

func charging(r *rig.Rig) *rig.Workflow {
	charge := r.Step("Charge").On("pci")
	charge.Output = reflect.TypeFor[string]()
	return r.Sequence(charge)
}

func TestWaitingClaimsShareOneLookAndOneRow(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		st := &counted{Store: r.DB()}
		b, began := broker.New(hub.Open(hub.NewHandle(st)), nil), time.Now()
		const workers, seconds, looksPerSecond = 200, 10, 20
		var waiting sync.WaitGroup
		for range workers {
			waiting.Go(func() {
				if a, err := b.Claim(r.Ctx, anyone, newClaim(seconds*time.Second)); a != nil || err != nil || time.Since(began) != seconds*time.Second {
					t.Errorf("after %s: %v, %v", time.Since(began), a, err)
				}
			})
		}
		waiting.Wait()
		if looks, leases := st.looks.Load(), st.leases.Load(); looks > workers+seconds*looksPerSecond+5 || leases != 1 {
			t.Errorf("%d looks at the queues, and %d writes of a lease", looks, leases)
		}
	})
}

func TestSignalEndsAWaitWithNoPoll(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf, st := charging(r), &counted{Store: r.DB()}
		r.Worker()
		local := hub.Open(hub.NewLocalHandle(st))
		go func() {
			time.Sleep(10 * time.Second)
			r.AwaitOffer(wf.Start(), "Charge")
			local.Signal()
		}()
		if a, err := broker.New(local, nil).Claim(r.Ctx, anyone, newClaim(time.Minute)); a == nil || st.looks.Load() > 5 {
			t.Errorf("after %d looks: %v, %v", st.looks.Load(), a, err)
		}
	})
}

func TestRepeatOfAClaimTakesOverItsWait(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf := charging(r)
		r.Worker()
		b, claim, got := broker.New(hub.Open(hub.NewHandle(r.DB())), nil), newClaim(time.Minute), make(chan *broker.Attempt, 2)
		for range 2 {
			go func() {
				a, _ := b.Claim(r.Ctx, anyone, claim)
				got <- a
			}()
			synctest.Wait()
		}
		wf.Start()
		wf.Start()
		if first, second := <-got, <-got; first != nil || second == nil {
			t.Errorf("the claim got %v, and its repeat %v", first, second)
		}
	})
}

func TestEachAttemptGoesToOneOfManyWorkers(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		wf := charging(r)
		r.Worker()
		ctx, stop := context.WithCancel(r.Ctx)
		var (
			working sync.WaitGroup
			claims  atomic.Int64
		)
		defer working.Wait()
		defer stop()
		for range 2 {
			b := broker.New(hub.Open(hub.NewHandle(r.DB())), nil)
			for range 8 {
				working.Go(func() {
					for ctx.Err() == nil {
						if a, _ := b.Claim(ctx, anyone, newClaim(time.Minute)); a != nil {
							claims.Add(1)
							if got, err := b.Complete(r.Ctx, anyone, a.Ticket, []byte(`"`+a.Instance+`"`)); got.Outcome != broker.Accepted {
								t.Errorf("the result is %+v, %v", got, err)
							}
						}
					}
				})
			}
		}
		var ids [50]string
		for i := range ids {
			ids[i] = wf.Start()
		}
		for _, id := range ids {
			if got := r.Result(id); got != id {
				t.Errorf("%s got the result of %s", id, got)
			}
		}
		if int(claims.Load()) != len(ids) {
			t.Errorf("%d attempts were given out for %d steps", claims.Load(), len(ids))
		}
	})
}
