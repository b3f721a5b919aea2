package storage

import (
	"context"
	"hash/crc32"
	"slices"
	"time"
)

// Queue hands instances to workers. No call reads more rows as ended or sleeping instances pile up.
//
// An instance that has no owner and has a due time waits in one of its workflow's lanes, in the order of that time. Which
// lane and which workflow to serve next is the worker's choice.
type Queue interface {
	// Heads returns the first instance of each of the workflows' lanes that has one, in any order, and the store's time.
	Heads(ctx context.Context, workflows []string) (heads []Head, now time.Time, err error)

	// Claim gives owner instances from the shares, and raises their Epoch. It goes through the shares in order, and takes
	// instances from each while both the share and the claim have places left, so the last one may overdraw them. It skips
	// rows that are locked. No two shares may name the same lane of a workflow.
	Claim(ctx context.Context, owner int64, shares []Share, places int) ([]Claimed, error)

	// Signalled returns owner's instances that have new messages: InboxSent is past InboxSeen.
	Signalled(ctx context.Context, owner int64) ([]Signal, error)

	// Glance returns what Signalled would, and what Heads would add to a view. It is much cheaper than those two while there
	// is little to return.
	Glance(ctx context.Context, owner int64, view View) (News, error)

	// Owned returns the ids of owner's instances.
	Owned(ctx context.Context, owner int64) ([]string, error)

	// Release takes the instances away from owner: they become Dirty and due, and their Epoch rises. It ignores those
	// that owner does not have, and may skip a row that is locked.
	Release(ctx context.Context, owner int64, ids []string) error
}

// Lane is a part of a workflow's queue.
type Lane uint8

// throttledLanes is how many lanes the worker's limits are spread over.
const throttledLanes = 64

// referredLanes is how many lanes the workers' leases are spread over.
const referredLanes = 32

// The lanes, from the most urgent to the least.
const (
	// Rollbacks has the instances that are rolling back, or have been told to.
	Rollbacks Lane = 0
	// Begun has those that have begun, and the children of such instances.
	Begun Lane = 1
	// The lanes from firstThrottled on have those whose attempts wait for a worker's limits; see ThrottledAt.
	firstThrottled Lane = 2
	// The lanes from firstReferred on have those that one worker has left to another; see ReferredTo.
	firstReferred = firstThrottled + throttledLanes
	// Unstarted has those that have not begun.
	Unstarted = firstReferred + referredLanes

	// Lanes is how many lanes there are. As a lane, it stands for none.
	Lanes = Unstarted + 1
)

// ThrottledAt returns the lane for instances that wait at the limit of the named step, or with no name for a worker's limit
// on all attempts. Limits have lanes of their own, as far as a hash can tell them apart, so that a backlog at one does not
// hide the instances that wait at another. An instance may be claimed from such a lane before it is due.
func ThrottledAt(step string) Lane {
	return firstThrottled + Lane(crc32.ChecksumIEEE([]byte(step))%throttledLanes)
}

// IsThrottled reports whether the lane is one that ThrottledAt returns.
func (l Lane) IsThrottled() bool { return firstThrottled <= l && l < firstReferred }

// ReferredTo returns the lane for instances that are left to the worker with this lease. That worker claims them before they
// are due, and any other only after, so that none is stranded if it dies.
func ReferredTo(lease int64) Lane { return firstReferred + Lane(lease>>1%referredLanes) }

// IsReferred reports whether the lane is one that ReferredTo returns.
func (l Lane) IsReferred() bool { return firstReferred <= l && l < Unstarted }

// Lane returns the lane for an instance that is left with no owner, other than by Throttle.
func (in *Instance) Lane() Lane {
	switch {
	case in.Status == RollingBack:
		return Rollbacks
	case in.Status == Queued && in.Parent == "":
		return Unstarted
	}
	return Begun
}

// LaneToSleepIn returns the lane for an instance that is parked until a time, by a write that found it with the status before.
//
// A worker of format 1 takes every lane but Begun for due, and makes an instance that it cannot read stuck. If the instance
// went back to its own lane on recovering, the two workers would hand it to and fro for as long as both live.
func (in *Instance) LaneToSleepIn(before Status) Lane {
	if before == Stuck {
		return Begun
	}
	return in.Lane()
}

// LaneAfter returns the lane for an instance with no owner that has been sent a message. current is the lane that it was in,
// or Lanes if it was in none.
func (in *Instance) LaneAfter(m *Message, current Lane) Lane {
	switch {
	case !m.StartsRollback:
		return min(in.Lane(), current)
	case in.Status == Queued: // it has nothing to undo, and must not hold up those that have
		return Begun
	}
	return Rollbacks
}

// Head says when the first instance in a lane is due.
type Head struct {
	Workflow string
	Lane     Lane
	Due      time.Time
}

// WithHead adds a head to a list that has at most one for each lane of a workflow. Of two it keeps the one that is due first.
func WithHead(heads []Head, head Head) []Head {
	i := slices.IndexFunc(heads, func(h Head) bool { return h.Workflow == head.Workflow && h.Lane == head.Lane })
	if i < 0 {
		return append(heads, head)
	}
	if head.Due.Before(heads[i].Due) {
		heads[i] = head
	}
	return heads
}

// View is what a worker knows of some workflows' lanes.
type View struct {
	Workflows []string
	Heads     []Head
	// Until is when the worker will call Heads anyway, so that it need not hear of instances that are due from then on.
	Until time.Time
}

// News is what a glance has found.
type News struct {
	Signals []Signal
	// Heads are those of the lanes that have none in the view, or a later one. Any that is not due before the view's Until may
	// be left out, unless its lane is throttled or referred and has no head in the view: such an instance can be claimed before it is due.
	Heads []Head
	// IsPartial says that there was too much news. Signals and Heads may be missing, and a head may not be first in its lane.
	IsPartial bool
}

// Signal says that an instance has been sent the messages up to a position.
type Signal struct {
	ID               string
	Token, InboxSent int64
}

// Share is what a claim may take from one lane.
type Share struct {
	Workflow string
	Lane     Lane
	// DueBy leaves out the instances that are due later.
	DueBy time.Time
	// An instance takes one of the Places, and one more for each PlaceSize bytes of its Claimed.Size.
	Places    int
	PlaceSize int64
}

// PlacesFor returns how many places an instance of the given size takes.
func (s *Share) PlacesFor(size int64) int { return 1 + int(size/s.PlaceSize) }

// Claimed is an instance that a claim has taken.
type Claimed struct {
	Instance
	Lane Lane
	// Size is the bytes in the appends of its current run and in its inbox.
	Size int64
}
