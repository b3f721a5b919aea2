package worker

import (
	"slices"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker/residency"
)

// A worker whose code cannot go on with a run refers it to another, since during a deployment that one's may. Only running the
// code can tell, so each live worker of the workflow gets a try, in the order of their lanes. The lane from which a run is claimed
// says how far it has come, and so nothing else need be stored. The last worker makes the run stuck.

// referral is an execution's place in that round.
type referral struct {
	// from is the lane from which the instance was claimed, until the run has got further here.
	from storage.Lane
	// to is the lane for its last write, if that is one from storage.ReferredTo.
	to storage.Lane
}

// restart follows a result or a message, after which those who have had their try may do better.
func (r *referral) restart() { r.from = storage.Begun }

// findReferral looks for the next worker, unless it has found one before. It reports false if the lease ended first.
func (x *execution) findReferral() (ok bool) {
	h, row := x.holder, &x.journal.row
	isPinned := row.Version != "" || x.state != nil && x.state.Version() != ""
	if x.referral.to.IsReferred() || isPinned { // all workers of one version have the same code
		return true
	}
	var peers []int64
	ok = h.lease.Retry("read a definition", x.id, func() (err error) {
		peers, err = h.publisher.Peers(x.workflow, row.Workflow)
		return err
	})
	var lanes []storage.Lane
	for _, peer := range peers {
		lane := storage.ReferredTo(peer)
		hasHadItsTry := x.referral.from.IsReferred() && lane <= x.referral.from
		if !hasHadItsTry && lane != storage.ReferredTo(h.lease.ID) {
			lanes = append(lanes, lane)
		}
	}
	if len(lanes) > 0 {
		x.referral.to = slices.Min(lanes)
	}
	return ok
}

// advance is the machine's turn. If that ends in a fault, the run is either to be referred or has been made stuck.
func (x *execution) advance() (out engine.Output, ok bool) {
	for {
		out = x.machine.Advance(x.tick(), x.journal.inboxCheckedAt())
		if !out.Status.IsUnable {
			return out, true
		}
		if ok = x.findReferral(); !ok || x.referral.to.IsReferred() {
			return out, ok
		}
		x.machine.Concede()
	}
}

// referUnread refers a run whose history this worker cannot read, and reports whether the execution has nothing more to do.
func (x *execution) referUnread() (isDone bool) {
	if ok := x.findReferral(); !ok || !x.referral.to.IsReferred() {
		return !ok
	}
	w := x.newWrite()
	w.Hold, w.Lane, w.Wake, w.KeepsDirty = storage.Refer, x.referral.to, x.tick().Add(residency.ReferralPatience), true
	x.journal.commit(w, contents{})
	return true
}
