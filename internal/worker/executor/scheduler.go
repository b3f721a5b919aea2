package executor

import (
	"slices"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/engine"
)

// oldestEvery is how often a turn that several lines want goes to the job that has waited longest, whatever its class. That
// keeps the less urgent classes from starving.
const oldestEvery = 8

// scheduler decides when each job has its turn. A turn is one of the worker's slots, and the consent of the job's limiter.
type scheduler struct {
	limiters  map[string]*limiter
	unlimited limiter

	mu        sync.Mutex
	freeSlots int
	active    int // the jobs that were granted a turn and have not returned
	tenants   map[string]*tenant
	lines     []*line // those that have a job
	arrivals  int64
	turns     int64
	paceTimer *time.Timer

	// isolated is the only owner whose jobs get turns, if it is not nil. idle is then closed once no job is active.
	isolated Owner
	idle     chan struct{}
}

// turn is what the scheduler knows of a job.
type turn struct {
	lineKey
	line    *line // nil unless it waits
	arrival int64
	hasSlot bool
}

func newScheduler(cfg Config) *scheduler {
	s := &scheduler{freeSlots: cfg.MaxAttempts, limiters: map[string]*limiter{}, tenants: map[string]*tenant{}}
	for name, limit := range cfg.StepLimits {
		s.limiters[name] = &limiter{StepLimit: limit, name: name}
	}
	return s
}

func (s *scheduler) tenantOf(workflow string) *tenant {
	if s.tenants[workflow] == nil {
		s.tenants[workflow] = &tenant{granted: map[*limiter]*tally{}}
	}
	return s.tenants[workflow]
}

// Submit asks for a turn, and reports whether the job has one at once. Otherwise its owner will be told.
func (s *scheduler) Submit(job *Job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals++
	job.turn = turn{lineKey: lineKey{s.limiters[job.Name], s.tenantOf(job.Workflow), job.Class}, arrival: s.arrivals}
	if job.turn.limiter == nil {
		job.turn.limiter = &s.unlimited
		if s.freeSlots > 0 && s.isolated == nil { // with a slot free, no job that could use it is waiting
			s.grant(job)
			return true
		}
	}
	i := slices.IndexFunc(s.lines, func(l *line) bool { return l.lineKey == job.turn.lineKey })
	if i < 0 {
		i, s.lines = len(s.lines), append(s.lines, &line{lineKey: job.turn.lineKey})
	}
	job.turn.line = s.lines[i]
	job.turn.line.add(job)
	s.dispatch(job)
	return job.turn.hasSlot
}

// Withdraw takes back a job that will not be run, whether or not it has been granted a turn.
func (s *scheduler) Withdraw(job *Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if job.turn.line != nil {
		s.leaveLine(job)
		return
	}
	job.turn.limiter.isPromised = false
	s.release(job)
}

// IsNearItsTurn reports whether a job has its turn, or is likely to within a few seconds.
func (s *scheduler) IsNearItsTurn(job *Job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return job.turn.line == nil || job.turn.line.position(job) < job.turn.limiter.granted.appetite(time.Now())
}

// IsNextInLine reports whether a job has its turn, or is likely to by the time that those now running have returned.
func (s *scheduler) IsNextInLine(job *Job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return job.turn.line == nil || job.turn.line.position(job) < max(1, job.turn.limiter.active)
}

// Appetite returns how many of a workflow's instances are worth having in memory only to wait at one of the limits for which
// isMeant reports true. Limits are named as by Job.Limit.
func (s *scheduler) Appetite(workflow string, isMeant func(limit string) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	most := leastAppetite
	for l, granted := range s.tenantOf(workflow).granted {
		if isMeant(l.name) {
			most = max(most, granted.appetite(time.Now()))
		}
	}
	return most
}

// dispatch grants all the turns that it can. It tells the owners, except of the job that is being submitted.
func (s *scheduler) dispatch(submitted *Job) {
	for s.freeSlots > 0 && len(s.lines) > 0 {
		now := time.Now()
		open := s.openLines(now)
		if len(open) == 0 {
			return
		}
		job := choose(open).jobs[0]
		s.leaveLine(job)
		s.grant(job)
		job.turn.limiter.granted.add(now)
		job.turn.tenant.grantedBy(job.turn.limiter).add(now)
		if job != submitted {
			job.Owner.Granted(job)
		}
	}
}

// openLines returns the lines whose first job could have a turn now, and sets the timer for those that only a pace holds up.
func (s *scheduler) openLines(now time.Time) (open []*line) {
	var soonest time.Time
	for _, l := range s.lines {
		switch at, willOpen := l.limiter.opensAt(); {
		case !willOpen, s.isolated != nil && l.jobs[0].Owner != s.isolated:
		case !at.After(now):
			open = append(open, l)
		case soonest.IsZero() || at.Before(soonest):
			soonest = at
		}
	}
	switch {
	case soonest.IsZero():
	case s.paceTimer == nil:
		s.paceTimer = time.AfterFunc(soonest.Sub(now), s.dispatchAtPace)
	default:
		s.paceTimer.Reset(soonest.Sub(now))
	}
	return open
}

func (s *scheduler) dispatchAtPace() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dispatch(nil)
}

func choose(open []*line) *line {
	best := slices.MinFunc(open, byUrgency)
	if len(open) == 1 || best.class <= OnTrial {
		return best
	}
	if best.limiter.contests++; best.limiter.contests%oldestEvery != 0 {
		return best
	}
	return slices.MinFunc(open, func(a, b *line) int { return byAge(a.jobs[0], b.jobs[0]) })
}

func (s *scheduler) leaveLine(job *Job) {
	l := job.turn.line
	job.turn.line = nil
	if l.remove(job); len(l.jobs) == 0 {
		s.lines = slices.DeleteFunc(s.lines, func(other *line) bool { return other == l })
	}
}

func (s *scheduler) grant(job *Job) {
	t := &job.turn
	s.freeSlots--
	s.active++
	s.turns++
	t.tenant.slots++
	t.tenant.lastTurn, t.hasSlot = s.turns, true
	t.limiter.grant()
}

// begin notes that a job's body is about to be called.
func (s *scheduler) begin(job *Job) {
	if job.turn.limiter.Pace == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	job.turn.limiter.begin(time.Now())
	s.dispatch(nil)
}

// freeSlot takes the slot from a job whose body goes on running. It still counts against its StepLimit.
func (s *scheduler) freeSlot(job *Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.takeSlotFrom(job)
	s.dispatch(nil)
}

// end notes that a job's body has returned, and tells its owner. That comes before the next job gets the turn, so an owner of
// both always hears of them in the same order.
func (s *scheduler) end(job *Job, result engine.AttemptResult) {
	s.mu.Lock()
	if s.vacate(job); len(s.lines) == 0 {
		s.mu.Unlock()
		job.Owner.Returned(job.Info.AttemptID, result)
		return
	}
	defer s.mu.Unlock()
	job.Owner.Returned(job.Info.AttemptID, result)
	s.dispatch(nil)
}

func (s *scheduler) release(job *Job) {
	s.vacate(job)
	s.dispatch(nil)
}

func (s *scheduler) vacate(job *Job) {
	s.takeSlotFrom(job)
	job.turn.limiter.active--
	s.active--
	s.reportIdle()
}

func (s *scheduler) takeSlotFrom(job *Job) {
	if job.turn.hasSlot {
		job.turn.hasSlot = false
		job.turn.tenant.slots--
		s.freeSlots++
	}
}

// isolate grants turns only to one owner from now on, or to all again if that is nil. The channel that it returns is closed
// once no job is active.
func (s *scheduler) isolate(owner Owner) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := make(chan struct{})
	s.isolated, s.idle = owner, idle
	s.reportIdle()
	s.dispatch(nil)
	return idle
}

func (s *scheduler) reportIdle() {
	if s.idle != nil && s.active == 0 {
		close(s.idle)
		s.idle = nil
	}
}

// IsIsolated reports whether one owner has the worker to itself, or is waiting to.
func (s *scheduler) IsIsolated() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isolated != nil
}
