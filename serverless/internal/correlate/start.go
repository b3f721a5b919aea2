package correlate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// toStarts starts the workflows that begin with the event, and of which no instance has taken it.
func (d *delivery) toStarts(ctx context.Context) error {
	for _, wf := range d.Workflows {
		if d.taken[wf.ID] {
			continue
		}
		for _, name := range wf.StartEvents() {
			f, err := NewFilter(wf.Events[name], nil, map[string]any{}, jq.Variables{Const: wf.Constants.V, Workflow: wf.Identity(), Now: time.Now()})
			if err == nil && f.Match(d.event) {
				err = d.start(ctx, wf, name)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// start derives the instance's id from the event, so that a repeat finds the same instance.
func (d *delivery) start(ctx context.Context, wf *model.Workflow, name string) error {
	known := Known{}
	known.Learn(wf.Events[name], d.event)
	id := fmt.Sprintf("%.50s-%s", wf.ID, digest(wf.ID, d.event.Identity())[:24])
	claim, needed := Claim(wf, known)
	if row, err := instance.Row(ctx, d.Store, id); err != nil {
		return err
	} else if row != nil || !needed {
		return d.begin(ctx, wf, id, name, known)
	}
	for range 10 {
		if err := d.Store.Subscribe(ctx, claim.row(id)); err != nil {
			return err
		}
		holders, err := All(ctx, d.Store, claim.Topic)
		if err != nil {
			return err
		}
		for _, holder := range holders {
			if err := d.begin(ctx, wf, holder.Value, name, known); !gone(err) {
				return err
			}
			if err := d.Store.Unsubscribe(ctx, holder); err != nil {
				return err
			}
		}
	}
	return errors.New("the instances that the event is for keep ending before it reaches them: send it again")
}

// begin gives a start event to an instance. Whoever finds the instance missing creates it, since the one that named it
// may have died. The instance is subscribed here, because the sender's next event may come before it has run.
func (d *delivery) begin(ctx context.Context, wf *model.Workflow, id, name string, known Known) error {
	row, err := instance.Row(ctx, d.Store, id)
	if err == nil && row == nil {
		_, err = d.Client.Start(ctx, wf.ID, d.StartInput, runtime.WithID(id))
	}
	if err == nil && (row == nil || row.InboxSent == 0 && !row.Status.Ended()) {
		err = Change{Add: Standing(wf, known)}.Apply(ctx, d.Store, id)
	}
	if err != nil {
		return err
	}
	return d.send(ctx, id, wf.ID, name)
}
