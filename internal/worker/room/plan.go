package room

import (
	"cmp"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// maxClaim is the most places that one claim fills.
	maxClaim = 256
	// oldestEvery is how often a claim that several lanes want goes to those that have been due longest, whatever their
	// urgency. That keeps new instances from starving.
	oldestEvery = 8
	// refillEvery is how often throttled instances are fetched although enough are waiting here. Two limits may share a
	// lane, and the other one may be idle.
	refillEvery = 5 * time.Second
)

// Plan is a claim, and when to plan the next one if it has no shares.
type Plan struct {
	Shares []storage.Share
	Places int
	// Next is the zero time if only news can call for another plan.
	Next time.Time
}

// wish is a lane that has instances worth claiming.
type wish struct {
	storage.Share
	tenant *tenant
	due    time.Time
}

// Appetite says how many of a workflow's instances are worth having only to wait at the limit of a throttled lane.
type Appetite func(workflow string, lane storage.Lane) int

// Plan decides what to claim, given the heads of the queue. The plan's places are set aside until Settle.
func (r *Room) Plan(heads []storage.Head, now time.Time, appetite Appetite) Plan {
	wishes, next := r.wishes(heads, now, appetite)
	r.wantsRoom = len(wishes) > 0
	r.hasBacklog = r.IsFull() && slices.ContainsFunc(wishes, func(w wish) bool { return !w.due.After(now) })

	wishes, places := r.affordable(wishes)
	if len(wishes) == 0 || places <= 0 {
		return Plan{Next: next}
	}
	plan := Plan{Places: min(places, maxClaim), Next: next}
	for _, w := range r.arrange(wishes, plan.Places) {
		plan.Shares = append(plan.Shares, w.Share)
		if w.Lane.IsThrottled() {
			w.tenant.throttleOf(w.Lane).lastRefill = now
		}
	}
	r.promised = plan.Places
	return plan
}

// Settle follows a plan's claim, once all that it took have been admitted.
func (r *Room) Settle() {
	r.promised = 0
	r.hasBacklog = r.hasBacklog || r.IsFull() // the next plan finds out whether more are due
}

func (r *Room) wishes(heads []storage.Head, now time.Time, appetite Appetite) (wishes []wish, next time.Time) {
	planBy := func(t time.Time) {
		if next.IsZero() || t.Before(next) {
			next = t
		}
	}
	for _, t := range r.tenants {
		for _, throttle := range t.throttles {
			throttle.refillAt = -1
		}
	}
	for _, head := range heads {
		t := r.tenantOf(head.Workflow)
		w := wish{tenant: t, due: head.Due, Share: storage.Share{
			Workflow: head.Workflow, Lane: head.Lane, DueBy: now, Places: maxClaim, PlaceSize: max(1, int64(float64(r.placeSize)/t.inflation)),
		}}
		if head.Lane.IsReferred() && head.Lane == r.Referred {
			w.DueBy, w.due = now.AddDate(1, 0, 0), now
		} else if head.Due.After(now) {
			planBy(head.Due)
			if !head.Lane.IsThrottled() {
				continue
			}
			throttle := t.throttleOf(head.Lane)
			if w.DueBy, w.Places = now.AddDate(1, 0, 0), throttle.refill(appetite(head.Workflow, head.Lane), now); w.Places == 0 {
				planBy(throttle.lastRefill.Add(refillEvery))
				continue
			}
		}
		wishes = append(wishes, w)
	}
	return wishes, next
}

// refill returns how many throttled instances to fetch before they are due.
func (t *throttle) refill(appetite int, now time.Time) int {
	t.refillAt = appetite * 3 / 4
	switch {
	case t.waiting <= t.refillAt:
		return appetite - t.waiting
	case now.Sub(t.lastRefill) >= refillEvery:
		return appetite
	}
	return 0
}

// affordable returns the wishes that there are places for, and how many. A full room has only its reserves.
func (r *Room) affordable(wishes []wish) (_ []wish, places int) {
	if r.free() > 0 {
		return wishes, r.free()
	}
	var rollbacks, small []wish
	for _, w := range wishes {
		allowance := max(1, r.reserve/4) - w.tenant.places
		switch {
		case w.Lane == storage.Rollbacks:
			rollbacks = append(rollbacks, w)
		case allowance > 0:
			w.Places = min(w.Places, allowance)
			small = append(small, w)
		}
	}
	if len(rollbacks) > 0 && r.freeForRollbacks() > 0 {
		return rollbacks, r.freeForRollbacks()
	}
	return small, r.free() + r.reserve
}

// arrange puts the wishes in the order in which they are to be met. Rollbacks come first. Then each workflow's most urgent
// lane has that workflow's fair part of the places, and the other lanes have what is left over.
func (r *Room) arrange(wishes []wish, places int) []wish {
	slices.SortFunc(wishes, func(a, b wish) int {
		return cmp.Or(byNeed(a.tenant, b.tenant), cmp.Compare(a.Workflow, b.Workflow), cmp.Compare(a.Lane, b.Lane))
	})
	if len(wishes) == 1 {
		return wishes
	}
	if r.contests++; r.contests%oldestEvery == 0 {
		slices.SortStableFunc(wishes, func(a, b wish) int { return a.due.Compare(b.due) })
		return wishes
	}
	var rollbacks, leading, others []wish
	for _, w := range wishes {
		switch {
		case w.Lane == storage.Rollbacks:
			rollbacks = append(rollbacks, w)
		case len(leading) == 0 || leading[len(leading)-1].tenant != w.tenant:
			leading = append(leading, w)
		default:
			others = append(others, w)
		}
	}
	for i, part := range divide(leading, places) {
		if part > 0 { // those with no part come last among them, and so get only what the others leave
			leading[i].Places = min(leading[i].Places, part)
		}
	}
	slices.SortStableFunc(others, func(a, b wish) int { return cmp.Compare(a.Lane, b.Lane) })
	return slices.Concat(rollbacks, leading, others)
}

// byNeed puts first the workflow that has fewer places, and then the one that has gone longer without getting one.
func byNeed(a, b *tenant) int {
	return cmp.Or(cmp.Compare(a.places, b.places), cmp.Compare(a.lastAdmitted, b.lastAdmitted))
}

// divide hands out places one by one, each to the workflow that has fewest by then.
func divide(wishes []wish, places int) []int {
	parts := make([]int, len(wishes))
	for ; places > 0 && len(wishes) > 0; places-- {
		poorest := 0
		for i, w := range wishes {
			if w.tenant.places+parts[i] < wishes[poorest].tenant.places+parts[poorest] {
				poorest = i
			}
		}
		parts[poorest]++
	}
	return parts
}
