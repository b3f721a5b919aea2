package serverless

import (
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/serverless/internal/interp"
	"github.com/sagagen/saga/serverless/internal/model"
)

// declare declares a definition's schedule, under its id.
func declare(w *runtime.Worker, wf *model.Workflow) error {
	s := wf.Schedule
	when, in := runtime.Every(s.Every), interp.Input{Data: map[string]any{}}
	if s.Cron != "" {
		when = cron.At(s.Cron, s.Location.String())
	}
	if !s.From.IsZero() || !s.Until.IsZero() {
		in.Window = &interp.Window{From: s.From, Until: s.Until, Every: s.Every}
	}
	return gen.Schedule(w, &gen.Workflow{Name: wf.ID}, runtime.Schedule{Name: wf.ID, When: when, AllowOverlap: true}, in, nil)
}
