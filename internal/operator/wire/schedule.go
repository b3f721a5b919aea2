package wire

import (
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// ScheduleInfo is a runtime.ScheduleInfo.
type ScheduleInfo struct {
	Name         string               `json:"name"`
	Workflow     string               `json:"workflow"`
	Cron         string               `json:"cron,omitempty"`
	Zone         string               `json:"zone,omitempty"`
	EverySeconds float64              `json:"every_seconds,omitempty"`
	AllowOverlap bool                 `json:"allow_overlap,omitempty"`
	Missed       runtime.MissedPolicy `json:"missed"`
	MaxMissed    int                  `json:"max_missed,omitempty"`
	Paused       bool                 `json:"paused,omitempty"`
	Next         []time.Time          `json:"next,omitempty"`
	Pending      int                  `json:"pending,omitempty"`
	LastInstance *Ref                 `json:"last_instance,omitempty"`
}

// NewScheduleInfo converts a schedule.
func NewScheduleInfo(s runtime.ScheduleInfo) ScheduleInfo {
	out := ScheduleInfo{
		Name: s.Name, Workflow: s.Workflow, Cron: s.Cron, Zone: s.Zone, EverySeconds: s.Every.Seconds(), AllowOverlap: s.AllowOverlap,
		Missed: s.Missed, MaxMissed: s.MaxMissed, Paused: s.Paused, Next: lists.Map(s.Next, time.Time.UTC), Pending: s.Pending,
	}
	if s.LastInstance != "" {
		out.LastInstance = new(NewRef(s.LastInstance))
	}
	return out
}

// Schedules is the answer to a request for the schedules.
type Schedules struct {
	Schedules []ScheduleInfo `json:"schedules"`
}

// NewSchedules converts schedules.
func NewSchedules(schedules []runtime.ScheduleInfo) Schedules {
	return Schedules{lists.Map(schedules, NewScheduleInfo)}
}

// ScheduleAction is the answer to an action on a schedule.
type ScheduleAction struct {
	Name   string `json:"name"`
	Action string `json:"action"` // pause, resume, trigger or delete
	// Instance is the one that a trigger will start.
	Instance *Ref `json:"instance,omitempty"`
}
