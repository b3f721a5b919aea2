package executor

import (
	"cmp"
	"slices"
)

// line holds the waiting jobs of one class, of one workflow, at one limiter. The one that has been due longest comes first,
// so an instance that is parked and loaded again gets its place back.
type line struct {
	lineKey
	jobs []*Job
}

type lineKey struct {
	limiter *limiter
	tenant  *tenant
	class   Class
}

// tenant is a workflow's use of the executor.
type tenant struct {
	slots    int                 // how many it holds
	lastTurn int64               // the number of the latest turn that it was granted
	granted  map[*limiter]*tally // the turns that a limit stood in the way of
}

func (t *tenant) grantedBy(l *limiter) *tally {
	if t.granted[l] == nil {
		t.granted[l] = new(tally)
	}
	return t.granted[l]
}

func byAge(a, b *Job) int {
	return cmp.Or(a.Info.Due.Compare(b.Info.Due), cmp.Compare(a.turn.arrival, b.turn.arrival))
}

// byUrgency orders lines by their class. Within a class it favours the workflow that has fewer slots, and then the one that
// has gone longer without a turn.
func byUrgency(a, b *line) int {
	return cmp.Or(
		cmp.Compare(a.class, b.class),
		cmp.Compare(a.tenant.slots, b.tenant.slots),
		cmp.Compare(a.tenant.lastTurn, b.tenant.lastTurn),
		byAge(a.jobs[0], b.jobs[0]),
	)
}

// position returns how many jobs are ahead of one.
func (l *line) position(job *Job) int {
	i, _ := slices.BinarySearchFunc(l.jobs, job, byAge)
	return i
}

func (l *line) add(job *Job) { l.jobs = slices.Insert(l.jobs, l.position(job), job) }

func (l *line) remove(job *Job) {
	if i := l.position(job); i > 0 {
		l.jobs = slices.Delete(l.jobs, i, i+1)
	} else { // the usual case must not move the whole line
		l.jobs[0], l.jobs = nil, l.jobs[1:]
	}
}
