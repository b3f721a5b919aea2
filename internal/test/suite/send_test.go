package suite

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
)

// collector declares a workflow that returns the events that it has taken before the event "end", joined by commas.
func collector(r *rig.Rig, e *rig.Event) *rig.Workflow {
	return r.Workflow("Collector", func(ctx runtime.Context, _ string) (string, error) {
		var got []string
		for {
			ev, err := e.Wait(ctx)
			if err != nil || ev == "end" {
				return strings.Join(got, ","), err
			}
			got = append(got, ev)
		}
	})
}

// wantCollected ends a collector, and checks what it has taken.
func wantCollected(r *rig.Rig, id string, e *rig.Event, want string) {
	r.T.Helper()
	r.Must(r.Client().Send(r.Ctx, id, e.Name, "end"))
	if got := r.Result(id); got != want {
		r.T.Errorf("the recipient has taken %q, want %q", got, want)
	}
}

func sendInBackground(ctx runtime.Context, e *rig.Event, to, ev string) {
	runtime.Go(ctx, func(ctx runtime.Context) (any, error) { return nil, e.Send(ctx, to, ev) })
}

func TestSendFromWorkflowReachesInstanceAndShowsInHistory(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		recipient := collector(r, paid)
		sender := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", paid.Send(ctx, "cart", "10") })
		r.Worker()
		recipient.Start(runtime.WithID("cart"))
		id := sender.Start()
		r.Result(id)
		wantCollected(r, "cart", paid, "10")

		r.WantHistory(id, "workflow_started", "send_started Paid", "send_completed Paid", "workflow_completed")
		if e := r.History(id)[1]; e.Recipient != "cart" || e.Child != "" || string(e.Payload) != `"10"` {
			t.Errorf("the send is recorded as %+v", e)
		}
	})
}

func TestSendFromWorkflowSaysWhyItWasRefused(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		errNegative := errors.New("negative")
		paid := r.Event("Paid")
		paid.Validate = gen.NewValidator(func(ev any) error {
			if ev == "-1" {
				return errNegative
			}
			return nil
		})
		unlisted := &gen.Event{Name: "Other", Type: paid.Type}
		misfit := &gen.Event{Name: paid.Name, Type: reflect.TypeFor[int]()}
		cases := map[string]struct {
			event   *gen.Event
			to      string
			value   any
			want    []error
			message string
		}{
			"missing":  {&paid.Event, "nobody", "1", []error{runtime.ErrNotFound}, `send Paid to "nobody"`},
			"ended":    {&paid.Event, "ended", "1", []error{runtime.ErrFinished}, "has ended"},
			"no id":    {&paid.Event, "", "1", []error{runtime.ErrInvalid}, "is empty"},
			"long id":  {&paid.Event, strings.Repeat("x", 256), "1", []error{runtime.ErrInvalid, runtime.ErrTooLarge}, "256 bytes"},
			"invalid":  {&paid.Event, "cart", "-1", []error{runtime.ErrInvalid, errNegative}, "negative"},
			"unlisted": {unlisted, "cart", "1", []error{runtime.ErrInvalid}, "does not list"},
			"misfit":   {misfit, "cart", 1, []error{runtime.ErrInvalid}, "is not that of the event"},
		}
		recipient := collector(r, paid)
		sender := r.Workflow("W", func(ctx runtime.Context, name string) (string, error) {
			c := cases[name]
			return "", gen.Send(ctx, c.event, c.to, c.value)
		})
		r.Worker()
		recipient.Start(runtime.WithID("cart"))
		wantCollected(r, recipient.Start(runtime.WithID("ended")), paid, "")
		for name, c := range cases {
			id, err := r.Client().Start(r.Ctx, sender.Name, name)
			r.Must(err)
			for _, want := range c.want {
				r.WantError(r.Failure(id), want, c.message)
			}
		}
		wantCollected(r, "cart", paid, "")
	})
}

func TestSendFromWorkflowToFullInboxIsTooLarge(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		recipient := collector(r, paid)
		recipient.Unregistered = true
		recipient.Start(runtime.WithID("cart"))
		_, err := r.DB().Send(r.Ctx, slices.Repeat([]storage.Message{{ID: "cart", MaxUnread: history.MaxUnread}}, history.MaxUnread))
		r.Must(err)
		sender := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", paid.Send(ctx, "cart", "10") })
		r.Worker()
		r.WantError(r.Failure(sender.Start()), runtime.ErrTooLarge, "10,000 unread events")
	})
}

func TestSendsOfOneTurnFollowChildsCreationAndKeepTheirOrder(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		child := collector(r, paid)
		events := []string{"1", "2", "3", "4", "5", "6", "7", "8"}
		parent := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			sendInBackground(ctx, paid, "child", events[0])
			result := runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return child.Child(ctx, "in", runtime.WithID("child")) })
			for _, ev := range events[1:] {
				sendInBackground(ctx, paid, "child", ev)
			}
			if err := paid.Send(ctx, "child", "end"); err != nil {
				return "", err
			}
			return result.Get(ctx)
		})
		r.Worker()
		if got, want := r.Result(parent.Start()), strings.Join(events, ","); got != want {
			t.Errorf("the child has taken %q, want %q", got, want)
		}
	})
}

func TestSendToOneselfCarriesOverContinueAsNew(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, in string) (string, error) {
			sendInBackground(ctx, paid, ctx.InstanceID(), in)
			if in == "in" {
				return "", wf.Continue(ctx, "next")
			}
			first, _ := paid.Wait(ctx)
			second, err := paid.Wait(ctx)
			return first + "," + second, err
		})
		r.Worker()
		if got := r.Result(wf.Start()); got != "in,next" {
			t.Errorf("the workflow has taken %q", got)
		}
	})
}

func TestSendIsDeliveredThoughWorkflowFailsInSameTurn(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		recipient := collector(r, paid)
		sender := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			sendInBackground(ctx, paid, "cart", "10")
			return "", errors.New("declined")
		})
		r.Worker()
		recipient.Start(runtime.WithID("cart"))
		r.AwaitFailure(sender.Start())
		wantCollected(r, "cart", paid, "10")
	})
}

// loseWriteOf keeps the worker's writes that have an event of the kind from the store. It returns a function that reports
// whether there has been one.
func loseWriteOf(r *rig.Rig, w *rig.Worker, kind history.Kind) (wasLost func() bool) {
	var lost atomic.Bool
	w.Intercept(func(batch []storage.Write, write func() ([]storage.Result, error)) ([]storage.Result, error) {
		for _, one := range batch {
			events, _ := history.Decode(nil, one.Data, nil)
			if slices.ContainsFunc(events, func(e history.Event) bool { return e.Kind == kind }) {
				lost.Store(true)
				r.Note("lost %s", kind)
				return nil, errors.New("the network is down")
			}
		}
		return write()
	})
	return lost.Load
}

func TestSendIsDeliveredOnceThoughWorkerCrashesBeforeRecordingIt(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		recipient := collector(r, paid)
		sender := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", paid.Send(ctx, "cart", "10") })
		first := r.Worker()
		r.AwaitEvent(recipient.Start(runtime.WithID("cart")), "wait_started Paid")
		wasLost := loseWriteOf(r, first, history.SendCompleted)
		id := sender.Start()
		r.Until("the delivery", wasLost)
		first.Crash()
		r.Worker()
		r.Result(id)
		wantCollected(r, "cart", paid, "10")
	})
}

func TestSendThatHasArrivedSucceedsThoughRecipientNoLongerTakesEvent(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		recipient := collector(r, paid)
		sent := paid.Event
		sender := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", gen.Send(ctx, &sent, "cart", "10") })
		first := r.Worker()
		r.AwaitEvent(recipient.Start(runtime.WithID("cart")), "wait_started Paid")
		wasLost := loseWriteOf(r, first, history.SendCompleted)
		id := sender.Start()
		r.Until("the delivery", wasLost)
		first.Crash()

		paid.Name = "Settled"
		r.Worker()
		r.Result(id)
		r.WantError(r.Failure(sender.Start()), runtime.ErrInvalid, "does not list")
	})
}

func TestRestartFromLaterStepDoesNotSendAgain(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		paid, ship := r.Event("Paid"), r.Plain("Ship")
		var isMended atomic.Bool
		ship.Do = func(context.Context, string) (string, error) {
			if !isMended.Load() {
				return "", errors.New("no courier")
			}
			return "", nil
		}
		recipient := collector(r, paid)
		sender := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			sendInBackground(ctx, paid, "cart", "10") // it is still open when Ship starts
			return ship.Run(ctx)
		})
		r.Worker()
		recipient.Start(runtime.WithID("cart"))
		id := sender.Start()
		r.AwaitFailure(id)
		isMended.Store(true)
		r.Must(r.Admin().Restart(r.Ctx, id, runtime.FromStep("Ship", 1)))
		r.Result(id)
		wantCollected(r, "cart", paid, "10")
	})
}

func TestSendFromWorkflowIsMarkedAsAccepted(t *testing.T) {
	rig.Virtual(t, func(t *testing.T, r *rig.Rig) {
		paid := r.Event("Paid")
		recipient := collector(r, paid)
		r.Worker().Stop() // it has published the recipient's definition
		recipient.Unregistered = true
		recipient.Start(runtime.WithID("cart"))
		sender := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) { return "", paid.Send(ctx, "cart", "10") })
		r.Worker()
		r.Result(sender.Start())

		inbox, err := r.DB().Inbox(r.Ctx, "cart", 0, 10)
		r.Must(err)
		events, err := history.Decode(nil, inbox[0].Data, nil)
		r.Must(err)
		if got := events[0].Accepted.Workflow; got != recipient.Name {
			t.Errorf("the event was accepted for %q", got)
		}
	})
}

func TestParentIDLastsThroughContinueAsNew(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		var child *rig.Workflow
		child = r.Workflow("Child", func(ctx runtime.Context, in string) (string, error) {
			if in == "in" {
				return "", child.Continue(ctx, ctx.ParentID())
			}
			return in + "," + ctx.ParentID(), nil
		})
		parent := r.Workflow("W", func(ctx runtime.Context, _ string) (string, error) {
			_, err := child.Child(ctx, "in", runtime.WithID("detached"), runtime.Detached())
			if err != nil {
				return "", err
			}
			out, err := child.Child(ctx, "in")
			return fmt.Sprintf("%q %s", ctx.ParentID(), out), err
		})
		r.Worker()
		if got := r.Result(parent.Start(runtime.WithID("p"))); got != `"" p,p` {
			t.Errorf("the parent has returned %s", got)
		}
		if got := r.Result("detached"); got != "p,p" {
			t.Errorf("the detached child has returned %s", got)
		}
	})
}
