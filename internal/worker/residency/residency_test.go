package residency

import (
	"testing"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/storage"
)

func TestAnInstanceStaysOnlyWhileThatIsNeededOrSparesAReplay(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	in := func(seconds time.Duration) time.Time { return now.Add(seconds * time.Second) }
	type run = engine.Status
	var never time.Time
	for name, c := range map[string]struct {
		facts Facts
		hold  storage.Hold
		at    time.Time // when it next needs a turn, here or on another worker
	}{
		"an attempt is running":           {Facts{Run: run{Busy: true}, Crowded: true}, storage.Keep, never},
		"and the worker is stopping":      {Facts{Run: run{Busy: true}, Draining: true}, storage.Keep, never},
		"an attempt was given up":         {Facts{Run: run{Busy: true, BusyUntil: in(30)}}, storage.Keep, in(30)},
		"and that worker is stopping":     {Facts{Run: run{Busy: true, BusyUntil: in(30)}, Draining: true}, storage.Park, never},
		"an attempt is ready":             {Facts{Run: run{Ready: true}, Crowded: true}, storage.Keep, never},
		"and its time slice is over":      {Facts{Run: run{Ready: true}, Crowded: true, Arrived: in(-11)}, storage.Enqueue, never},
		"but the worker has room":         {Facts{Run: run{Ready: true}, Arrived: in(-11)}, storage.Keep, never},
		"ready on a stopping worker":      {Facts{Run: run{Ready: true}, Draining: true}, storage.Enqueue, never},
		"a short sleep":                   {Facts{Run: run{Wake: in(1)}}, storage.Keep, in(1)},
		"a short sleep on a full worker":  {Facts{Run: run{Wake: in(1)}, Crowded: true}, storage.ParkUntil, in(1)},
		"a long sleep":                    {Facts{Run: run{Wake: in(3)}}, storage.ParkUntil, in(3)},
		"a long sleep of pinned code":     {Facts{Run: run{Wake: in(3)}, RunsOnce: true}, storage.Keep, in(3)},
		"a wait that has just begun":      {Facts{Run: run{Listening: true}, LastActive: in(-1)}, storage.Keep, in(1)},
		"a wait that has lasted":          {Facts{Run: run{Listening: true}, LastActive: in(-2)}, storage.Park, never},
		"stuck":                           {Facts{Run: run{Phase: engine.Stuck, Wake: in(1)}}, storage.ParkUntil, in(1)},
		"stuck on a message":              {Facts{Run: run{Phase: engine.Stuck, Wake: in(1)}, InboxUnreadable: true}, storage.Keep, in(10)},
		"a wait with a long history":      {Facts{Run: run{Listening: true}, Size: 5 << 20, LastActive: in(-9)}, storage.Keep, in(2)},
		"on a full worker":                {Facts{Run: run{Listening: true}, Size: 5 << 20, LastActive: in(-9), Crowded: true}, storage.Park, never},
		"which it has only just begun":    {Facts{Run: run{Listening: true}, Size: 100 * 64 << 10, LastActive: in(-1), Crowded: true}, storage.Keep, in(1)},
		"but after its time slice":        {Facts{Run: run{Listening: true}, Size: 5 << 20, Arrived: in(-11), Crowded: true}, storage.Park, never},
		"or on an overfull worker":        {Facts{Run: run{Listening: true}, Size: 5 << 20, Crowded: true, Outgrown: true}, storage.Park, never},
		"a short history on a full one":   {Facts{Run: run{Listening: true}, Size: 63 << 10, Crowded: true}, storage.Park, never},
		"it has just begun to queue":      {Facts{Run: run{Busy: true, Phase: engine.Running}, BlockedSince: now, Backlog: true}, storage.Keep, in(1)},
		"it is near its turn":             {Facts{Run: run{Busy: true, Phase: engine.Running}, BlockedSince: in(-1), NearItsTurn: true}, storage.Keep, in(1)},
		"but others need the room":        {Facts{Run: run{Busy: true, Phase: engine.Running, Midway: true}, BlockedSince: in(-1), NearItsTurn: true, Backlog: true}, storage.Throttle, in(3600)},
		"unless it is half done and next": {Facts{Run: run{Busy: true, Phase: engine.Running, Midway: true}, BlockedSince: in(-1), NearItsTurn: true, NextInLine: true, Backlog: true}, storage.Keep, in(1)},
		"and even that not for ever":      {Facts{Run: run{Busy: true, Phase: engine.Running, Midway: true}, BlockedSince: in(-11), NearItsTurn: true, NextInLine: true, Backlog: true}, storage.Throttle, in(3600)},
		"it is next, but has not begun":   {Facts{Run: run{Busy: true, Phase: engine.Running}, BlockedSince: in(-1), NearItsTurn: true, NextInLine: true, Backlog: true}, storage.Throttle, in(86400)},
		"it is far from its turn":         {Facts{Run: run{Busy: true, Phase: engine.Running, Wake: in(9)}, BlockedSince: in(-1)}, storage.Throttle, in(9)},
		"it is paused in the queue":       {Facts{Run: run{Busy: true, Phase: engine.Paused}, BlockedSince: now}, storage.Park, never},
		"it has outgrown the worker":      {Facts{Run: run{Ready: true}, Outgrown: true, HasNewEvents: true}, storage.Enqueue, never},
		"but has got nothing done":        {Facts{Run: run{Ready: true}, Outgrown: true}, storage.Keep, never},
		"on trial":                        {Facts{Run: run{OnTrial: true, Wake: now}, Crowded: true}, storage.Keep, now},
		"ended":                           {Facts{Run: run{Ending: &history.Ending{}}}, storage.Retire, never},
		"ended, with a parent to tell":    {Facts{Run: run{Ending: &history.Ending{}, Owes: true}}, storage.Keep, in(2)},
		"about to ask for admission":      {Facts{Run: run{AwaitsAdmission: true}, GateIsDue: true}, storage.Keep, in(2)},
		"refused admission":               {Facts{Run: run{AwaitsAdmission: true}, WasRefused: true}, storage.Park, never},
		"stopped before it could ask":     {Facts{Run: run{AwaitsAdmission: true}, Draining: true}, storage.Enqueue, never},
	} {
		f := c.facts
		f.Now = now
		for _, unset := range []*time.Time{&f.Arrived, &f.LastActive} {
			if unset.IsZero() {
				*unset = now
			}
		}
		d := Decide(f)
		at := d.Wake
		if d.Hold == storage.Keep {
			at = NextTurn(f)
		}
		if d.Hold != c.hold || !at.Equal(c.at) {
			t.Errorf("%s: the hold is %d until %s, want %d until %s", name, d.Hold, at, c.hold, c.at)
		}
	}
}
