package bulk

import (
	"time"

	"github.com/sagagen/saga/runtime"
)

// Job is a bulk action that is kept in the store, as it stands.
type Job struct {
	ID     string
	Action string // its name
	Args   Args
	// Filter is nil if a person has picked the instances.
	Filter *runtime.Filter
	Rate   float64
	// By and Reason say who began it and why. StoppedBy and FinishedBy name who has stopped it, or last taken it over.
	By, Reason, StoppedBy, FinishedBy string
	// Sealed says that the reason, the arguments and the filter are missing, for lack of a codec.
	Sealed bool

	State State
	// Ended is when it ceased to give orders. Rollbacks can go on for longer.
	Began, Ended time.Time

	Selected int
	// Counts add up to Selected.
	Counts map[Fate]int
}

// State says whether a job is giving orders.
type State string

// The states of a job.
const (
	Running  State = "running"
	Stopping State = "stopping" // its process has not seen yet that it was stopped
	Stopped  State = "stopped"
	// Interrupted is a job whose process has ended before it. Jobs.Finish goes on with it.
	Interrupted State = "interrupted"
	Ended       State = "ended"
)

// IsLive reports whether a process is at work on the job.
func (s State) IsLive() bool { return s == Running || s == Stopping }

// Fate is what has become of one instance of a job. The values are stored.
type Fate string

// The fates of any action.
const (
	NotReached Fate = "not_reached"
	// Done is an order that is stored, and has no rollback to follow.
	Done    Fate = "done"
	Changed Fate = "changed" // it was no longer as it had been seen, or somebody else has acted on it since the order
	Refused Fate = "refused"
	Failed  Fate = "failed"  // the order could not be given
	Pending Fate = "pending" // its move is stored, and had no answer in time
)

// The fates that only an action which RollsBack has. The first two are not final.
const (
	UnderWay    Fate = "under_way"
	Retrying    Fate = "retrying" // under way, and its handler's latest attempt has failed
	Undone      Fate = "undone"
	Skipped     Fate = "skipped" // the step was skipped, or the rollback is complete apart from a skip
	FailedAgain Fate = "failed_again"
	Unsettled   Fate = "unsettled" // the rollback has ended without a failure, and an effect is left
)

// Fates returns them all, in the order in which a report gives them.
func Fates() []Fate {
	return []Fate{Undone, Skipped, Done, FailedAgain, Unsettled, Retrying, UnderWay, Pending, Refused, Failed, Changed, NotReached}
}

// NeedsPerson reports whether the action has not had the effect that was meant, and will not by itself.
func (f Fate) NeedsPerson() bool {
	return f == FailedAgain || f == Unsettled || f == Refused || f == Failed
}

func (f Fate) isOpen() bool { return f == UnderWay || f == Retrying }

// stage only ever rises for an instance, so that two accounts of a job can be merged.
func (f Fate) stage() int {
	switch {
	case f == NotReached:
		return 0
	case f.isOpen():
		return 1
	}
	return 2
}

// Open counts the rollbacks that are still under way.
func (j Job) Open() int { return j.Counts[UnderWay] + j.Counts[Retrying] }

// Reached counts the instances that the job has come to.
func (j Job) Reached() int { return j.Selected - j.Counts[NotReached] }

// NeedPerson counts the instances whose fates do.
func (j Job) NeedPerson() (n int) {
	for fate, count := range j.Counts {
		if fate.NeedsPerson() {
			n += count
		}
	}
	return n
}

// IsOver reports whether nothing more will happen by itself.
func (j Job) IsOver() bool { return !j.State.IsLive() && j.Open() == 0 }

// Entry is one instance of a job.
type Entry struct {
	ID   string
	Fate Fate
	// Message is the beginning of the refusal, or of the rollback's error.
	Message string
}
