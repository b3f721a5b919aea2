package gen

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/timetable"
	"github.com/sagagen/saga/runtime"
)

// Schedule declares a schedule on a worker, or says what is wrong with it.
func Schedule(w *runtime.Worker, wf *Workflow, s runtime.Schedule, in any, opts []runtime.StartOption) error {
	d, err := declaration(wf, &s, in, option.Apply(option.Call{}, opts))
	if err == nil {
		err = worker.Open((*worker.Worker)(w)).Timetable.Declare(s.Name, d)
	}
	if err != nil {
		return fmt.Errorf("%w: the schedule %.220q of %s: %w", runtime.ErrInvalid, s.Name, wf.Name, err)
	}
	return nil
}

func declaration(wf *Workflow, s *runtime.Schedule, in any, call option.Call) (*timetable.Declaration, error) {
	rule, err := schedule.Open(schedule.Timing(s.When))
	missed := cmp.Or(s.Missed, runtime.MissedLatest)
	switch {
	case s.Name == "" || len(s.Name) > schedule.MaxName:
		return nil, fmt.Errorf("its name must have 1 to %d bytes", schedule.MaxName)
	case err != nil:
		return nil, err
	case missed != runtime.MissedLatest && missed != runtime.MissedSkip && missed != runtime.MissedAll:
		return nil, fmt.Errorf("%q is not MissedLatest, MissedSkip or MissedAll", missed)
	case missed == runtime.MissedAll && (s.MaxMissed < 1 || s.MaxMissed > schedule.MaxMissed):
		return nil, fmt.Errorf("MaxMissed is %d, and MissedAll needs one from 1 to %d", s.MaxMissed, schedule.MaxMissed)
	case missed != runtime.MissedAll && s.MaxMissed != 0:
		return nil, errors.New("MaxMissed has a meaning only with MissedAll")
	case call.ID != nil || call.InTx || !call.At.IsZero():
		return nil, errors.New("WithID, InTx and StartAt do not apply to a schedule")
	}
	d := &timetable.Declaration{
		Spec:  schedule.Spec{Workflow: wf.Name, Rule: rule, Overlap: s.AllowOverlap, Missed: schedule.Missed(missed), Bound: s.MaxMissed},
		Start: call.Start(wf.Name),
	}
	d.Start.Metadata = map[string]string{}
	maps.Copy(d.Start.Metadata, call.Metadata)
	d.Start.Metadata[schedule.NameKey] = s.Name
	d.Start.Package = wf.packageDigest()
	input, err := history.NewSentValue("its input", storable(in))
	d.Start.SetValue(input)
	key, keyErr := wf.startRules().KeyOf(wf.Name, in)
	return d, cmp.Or(err, call.CheckStart(), keyErr, option.SetInputKey(&d.Start, key))
}
