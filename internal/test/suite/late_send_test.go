package suite

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// A try whose connection was cut may land long after a later try has been refused, and the sender has acted on that.
func TestRefusedSendNeverLandsInALaterRun(t *testing.T) {
	for _, sender := range []string{"workflow", "client"} {
		t.Run(sender, func(t *testing.T) {
			rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
				credit := r.Event("Credit")
				account := r.Workflow("Account", func(ctx runtime.Context, _ string) (string, error) { return credit.Wait(ctx) })
				account.Reuse = gen.ReuseEnded
				payer := r.Workflow("Payer", func(ctx runtime.Context, _ string) (string, error) {
					return fmt.Sprint(errors.Is(credit.Send(ctx, "a", "refused"), runtime.ErrFinished)), nil
				})
				st, tries := r.Store(), make(chan storage.Message, 10)
				hub.Open((*hub.Handle)(st)).WrapPost(func(post hub.SendFunc) hub.SendFunc {
					return func(ctx context.Context, m storage.Message) error {
						tries <- m
						return post(ctx, m)
					}
				})
				w := runtime.NewWorker(st)
				r.Register(w)
				ctx, stop := context.WithCancel(r.Ctx)
				defer stop()
				go w.Run(ctx) //nolint:errcheck // it fails only if the test does

				account.Start(runtime.WithID("a"))
				r.Must(r.Client().Send(r.Ctx, "a", "Credit", "first"))
				r.Result("a")
				if sender == "client" {
					r.WantError(w.Client().Send(r.Ctx, "a", "Credit", "refused"), runtime.ErrFinished)
				} else if got := r.Result(payer.Start()); got != "true" {
					t.Fatal("the send was not refused")
				}

				account.Start(runtime.WithID("a"))
				_, err := r.DB().Send(r.Ctx, []storage.Message{<-tries})
				r.Must(err)
				r.Must(r.Client().Send(r.Ctx, "a", "Credit", "second"))
				if got := r.Result("a"); got != "second" {
					t.Errorf("the new run has taken the event %q", got)
				}
			})
		})
	}
}

func TestSendFollowsAnInstanceThatContinuesWhileItIsOnItsWay(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		r.Worker()
		c.start()
		st := r.Store()
		hub.Open((*hub.Handle)(st)).WrapPost(func(post hub.SendFunc) hub.SendFunc {
			return func(ctx context.Context, m storage.Message) error {
				c.wantReply(r.Client(), "continue", "once", "continue 1")
				c.wantReply(r.Client(), "next", "after", "next 2") // only the next run can answer this
				return post(ctx, m)
			}
		})
		r.Must(runtime.NewClient(st).Send(r.Ctx, "t", "Stop", ""))
		r.Result("t")
	})
}
