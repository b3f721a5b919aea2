package broker_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/remote/broker"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
)

// copying keeps the messages that are sent through it.
type copying struct {
	storage.Store
	sent []storage.Message
}

func (c *copying) Send(ctx context.Context, batch []storage.Message) ([]error, error) {
	c.sent = slices.Concat(c.sent, batch)
	return c.Store.Send(ctx, batch)
}

func TestCheckpointThatLandsLateDoesNotReplaceANewerOne(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		wf, st := charging(r), &copying{Store: r.DB()}
		r.Worker()
		wf.Start()
		b := broker.New(hub.Open(hub.NewHandle(st)), nil)
		a, err := b.Claim(r.Ctx, anyone, newClaim(time.Minute))
		r.Must(err)
		for _, checkpoint := range []string{"1", "2"} {
			time.Sleep(time.Second)
			_, err = b.Heartbeat(r.Ctx, anyone, a.Ticket, []byte(checkpoint))
			r.Must(err)
		}
		_, err = r.DB().Send(r.Ctx, st.sent[:1])
		r.Must(err)
		_, err = b.Release(r.Ctx, anyone, a.Ticket, true)
		r.Must(err)
		a, err = b.Claim(r.Ctx, anyone, newClaim(time.Minute))
		if r.Must(err); string(a.Checkpoint.JSON) != "2" {
			t.Errorf("the attempt goes on from %s", a.Checkpoint.JSON)
		}
	})
}
