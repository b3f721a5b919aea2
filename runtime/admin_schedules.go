package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/instance"
	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/storage"
)

// nextFirings is how many a ScheduleInfo lists.
const nextFirings = 5

// ScheduleInfo describes a schedule.
type ScheduleInfo struct {
	Name, Workflow string
	// Either Cron and Zone are set, or Every.
	Cron, Zone string
	Every      time.Duration

	AllowOverlap bool
	Missed       MissedPolicy
	MaxMissed    int

	Paused bool
	// Next lists the next few firings, unless it is paused. If the first is past, no worker is keeping the schedule.
	Next []time.Time
	// Pending counts the firings and triggers whose instances are still to be started.
	Pending int
	// LastInstance is the id of the last instance that it started, if any.
	LastInstance string
}

// Schedules returns all schedules, by name.
func (a *Admin) Schedules(ctx context.Context) ([]ScheduleInfo, error) {
	rows, err := a.c.store.Schedules(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("list schedules: %w", err)
	}
	infos := make([]ScheduleInfo, len(rows))
	for i, row := range rows {
		s, err := schedule.Parse(row.Data)
		if err != nil {
			return nil, about("read the schedule", row.Name, err)
		}
		info := ScheduleInfo{
			Name: row.Name, Workflow: s.Workflow, Cron: s.Rule.Cron, Zone: s.Rule.Zone, Every: s.Rule.Every, AllowOverlap: s.Overlap,
			Missed: MissedPolicy(s.Missed), MaxMissed: s.Bound, Paused: s.Paused, Pending: len(s.Owed) + len(s.Triggers),
		}
		if !s.Last.At.IsZero() {
			info.LastInstance = s.Last.ID(row.Name)
		}
		calendar, unknownZone := s.Rule.Calendar()
		for t := s.Next; !s.Paused && len(info.Next) < nextFirings; t = calendar.After(t) {
			info.Next = append(info.Next, t)
			if unknownZone != nil {
				break // without the time zone, only the stored firing is known
			}
		}
		infos[i] = info
	}
	return infos, nil
}

// PauseSchedule keeps a schedule from firing until ResumeSchedule, through deployments too.
func (a *Admin) PauseSchedule(ctx context.Context, name string) error {
	return about("pause the schedule", name, a.changeSchedule(ctx, "pause", name, func(s *schedule.State) error {
		s.Paused = true
		return nil
	}))
}

// ResumeSchedule lets a paused schedule fire again. What fell in the pause is not made up for.
func (a *Admin) ResumeSchedule(ctx context.Context, name string) error {
	return about("resume the schedule", name, a.changeSchedule(ctx, "resume", name, func(s *schedule.State) error {
		calendar, err := s.Rule.Calendar()
		if err == nil && s.Paused {
			s.Paused = false
			if s.Due(time.Now()) {
				s.Next = calendar.After(time.Now())
			}
		}
		return err
	}))
}

// TriggerSchedule has a schedule fire once more, even if it is paused or its last instance has not ended. It returns the
// id of the instance, which exists once a worker that keeps the schedule has seen the trigger: within about a second.
func (a *Admin) TriggerSchedule(ctx context.Context, name string) (id string, err error) {
	firing := schedule.Firing{At: time.Now().Truncate(time.Microsecond), Triggered: true}
	err = a.changeSchedule(ctx, "trigger", name, func(s *schedule.State) error {
		if len(s.Triggers) >= schedule.MaxTriggers {
			return refused("%d triggers are waiting already; is a worker running that declares it?", len(s.Triggers))
		}
		// The instance's id is made from the time, so each trigger needs a later one than all before it.
		if latest := slices.Max(append([]int64{s.Last.At.UnixMicro()}, s.Triggers...)); firing.At.UnixMicro() <= latest {
			firing.At = time.UnixMicro(latest + 1)
		}
		s.Triggers = append(s.Triggers, firing.At.UnixMicro())
		return nil
	})
	if err != nil {
		return "", about("trigger the schedule", name, err)
	}
	return firing.ID(name), nil
}

// DeleteSchedule removes a schedule, and leaves its instances alone. A worker that starts with its declaration brings it
// back, so remove that from the code too.
func (a *Admin) DeleteSchedule(ctx context.Context, name string) error {
	return about("delete the schedule", name, a.changeSchedule(ctx, "delete", name, nil))
}

// changeSchedule applies change, or with nil deletes the schedule.
func (a *Admin) changeSchedule(ctx context.Context, verb, name string, change func(*schedule.State) error) error {
	return a.logged(ctx, "schedule "+verb, func() error { return a.swapSchedule(ctx, name, change) }, "schedule", name)
}

func (a *Admin) swapSchedule(ctx context.Context, name string, change func(*schedule.State) error) error {
	if err := history.CheckName("the name", name); err != nil {
		return invalid(err)
	}
	defer a.c.store.Signal()
	for {
		rows, err := a.c.store.Schedules(ctx, []string{name})
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return classed{errors.New("there is no such schedule"), ErrNotFound}
		}
		next := storage.Schedule{Name: name}
		if change != nil {
			s, err := schedule.Parse(rows[0].Data)
			if err == nil {
				err = change(&s)
			}
			if err != nil {
				return err
			}
			next.Version, next.Data = instance.Token(), s.Encode()
		}
		if done, err := a.c.store.SwapSchedule(ctx, rows[0].Version, next); done || err != nil {
			return err
		}
	}
}
