package suite

import (
	"errors"
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

// A sender who is told ErrInvalid takes it that the event has had no effect.
func TestRepeatIsNotRefusedByABuildThatLacksItsEvent(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		c := newTally(r)
		note, probe := r.Event("Note"), r.Sequence()
		w := r.Worker()
		c.start()
		c.wantReply(c.outsider(), "step", "one", "step 1")
		r.Must(c.outsider().Send(r.Ctx, "t", "Note", "", runtime.WithID("one")))
		c.finish("in+")
		w.Stop()

		c.add.Name, note.Name = "Other", "Another"
		r.Worker()
		r.Result(probe.Start()) // a worker publishes its workflows before it claims anything
		for _, client := range []runtime.Client{c.outsider(), r.Client()} {
			var reply string
			if err := client.Send(r.Ctx, "t", "Add", "step", runtime.WithID("one"), runtime.WithReply(&reply)); err != nil || reply != "step 1" {
				t.Errorf("the repeat of the call got %q and %v", reply, err)
			}
			if err := client.Send(r.Ctx, "t", "Note", "", runtime.WithID("one")); err != nil {
				t.Errorf("the repeat of the event got %v", err)
			}
			if err := client.Send(r.Ctx, "t", "Note", "", runtime.WithID("two")); !errors.Is(err, runtime.ErrInvalid) {
				t.Errorf("a new event got %v, want ErrInvalid", err)
			}
		}
	})
}
