package engine

import (
	"strconv"

	"github.com/sagagen/saga/internal/history"
)

// limits are those that a run can grow into, in the order of a usage.
var limits = [...]struct {
	name, remedy string
	max          int
}{
	{"100,000 steps", "continue as new", history.MaxOps},
	{"256 MiB of history", "continue as new", history.MaxRun},
	{"10,000 unread events", "wait for the events, or send fewer", history.MaxUnread},
}

// warningPercents are the shares of a limit at which a run is warned of it.
var warningPercents = [...]int{50, 90}

// usage is how much of each limit a run has used. It never falls, so a run passes each share once, whoever owns it then.
type usage [len(limits)]int

func (s *State) usage() usage { return usage{s.steps, s.size, s.received.mostUnread} }

// warnOfLimits logs each share of a limit that the run has passed since it had used before. A run that has failed is not
// warned, since a rollback always has room.
func (m *Machine) warnOfLimits(before usage) {
	if m.state.failure != nil {
		return
	}
	for i, used := range m.state.usage() {
		for _, percent := range warningPercents {
			if share := limits[i].max / 100 * percent; before[i] < share && share <= used {
				m.cfg.Logger.Warn("saga: a run is nearing a limit", "workflow", m.state.Start.Name, "instance", m.cfg.ID,
					"limit", limits[i].name, "used", strconv.Itoa(percent)+"%", "remedy", limits[i].remedy)
			}
		}
	}
}
