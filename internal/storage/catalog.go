package storage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Catalog is how operators find things. No instance's progress depends on it.
type Catalog interface {
	// List returns up to limit instances that match, newest first.
	List(ctx context.Context, f Filter, limit int) ([]Instance, error)

	// Count returns the groups that have instances in the selection, in order. It counts each up to limit.
	Count(ctx context.Context, s Selection, limit int) ([]Tally, error)

	// Workflows returns the names that have a definition, in order.
	Workflows(ctx context.Context) ([]string, error)

	// PutWorker sets the Info of a worker that has a lease. info has at most MaxWorkerInfo bytes.
	PutWorker(ctx context.Context, owner int64, info []byte) error

	// Workers returns the workers whose leases have not ended, in order.
	Workers(ctx context.Context) ([]Worker, error)

	// WorkerInfos returns the Info of each of the Workers, and counts no instances.
	WorkerInfos(ctx context.Context) ([][]byte, error)
}

// MaxWorkerInfo is the most bytes that a worker may say about itself.
const MaxWorkerInfo = 3000

// Worker is a live worker.
type Worker struct {
	ID        int64
	Info      []byte
	Instances int // how many it owns
}

// Group stands for all instances that have the same workflow, version, status, rollback outcome and failing step.
type Group struct {
	Workflow string
	Version  string
	Status   Status
	Rollback RollbackOutcome
	Step     string
}

// Compare orders groups.
func (g Group) Compare(o Group) int {
	return cmp.Or(cmp.Compare(g.Workflow, o.Workflow), cmp.Compare(g.Status, o.Status), cmp.Compare(g.Rollback, o.Rollback),
		cmp.Compare(g.Step, o.Step), cmp.Compare(g.Version, o.Version))
}

// Group returns the instance's group.
func (in *Instance) Group() Group {
	return Group{in.Workflow, in.Version, in.Status, in.Rollback, in.Step}
}

// Tally is the size of a group.
type Tally struct {
	Group
	N int
}

// Selection picks groups, and a period of creation. A zero field allows everything.
type Selection struct {
	Workflows    []string
	Version      string
	IsPinned     bool // it has any version
	Statuses     []Status
	Rollback     RollbackOutcome // a plain one, which stands for itself with any marks
	IsUnsettled  bool
	HasSkipped   bool
	MayHaveError bool // it leaves out the groups whose instances have no note
	Step         string
	Since, Until time.Time // Until is not included
}

// Outcomes returns the outcomes that the selection allows, with their marks, or nil if it allows all.
func (s *Selection) Outcomes() []RollbackOutcome {
	if s.Rollback == "" && !s.IsUnsettled && !s.HasSkipped {
		return nil
	}
	return slices.DeleteFunc(outcomes(), func(o RollbackOutcome) bool { return !s.hasOutcome(o) })
}

func (s *Selection) hasOutcome(o RollbackOutcome) bool {
	return (s.Rollback == "" || s.Rollback == o.Plain()) && (!s.IsUnsettled || o.IsUnsettled()) && (!s.HasSkipped || o.HasSkipped())
}

// mayHaveError reports whether the group's instances can have failed, be stuck, or have a failing step.
func (g Group) mayHaveError() bool {
	isOnCourse := g.Status == Queued || g.Status == Running || g.Status == Waiting || g.Status == Complete
	return !isOnCourse || g.Step != ""
}

// Has reports whether the group is selected.
func (s *Selection) Has(g Group) bool {
	return (s.Workflows == nil || slices.Contains(s.Workflows, g.Workflow)) &&
		(s.Version == "" || s.Version == g.Version) && (!s.IsPinned || g.Version != "") &&
		(s.Statuses == nil || slices.Contains(s.Statuses, g.Status)) &&
		s.hasOutcome(g.Rollback) && (!s.MayHaveError || g.mayHaveError()) &&
		(s.Step == "" || s.Step == g.Step)
}

// Filter narrows a selection further.
type Filter struct {
	Selection
	Prefix        string  // of the id
	Labels        []Label // an instance must have all of them
	UpdatedBefore time.Time
	After         *Position // where the previous page ended
}

// Admits reports whether the instance matches, its labels aside.
func (f *Filter) Admits(in *Instance) bool {
	return f.Has(in.Group()) && strings.HasPrefix(in.ID, f.Prefix) &&
		(f.After == nil || f.After.Compare(in.Position()) < 0) &&
		(f.Since.IsZero() || !in.Created.Before(f.Since)) &&
		(f.Until.IsZero() || in.Created.Before(f.Until)) &&
		(f.UpdatedBefore.IsZero() || in.Updated.Before(f.UpdatedBefore))
}

// Position is an instance's place in a list.
type Position struct {
	Created int64 // in microseconds
	ID      string
}

// Compare puts the newest first.
func (p Position) Compare(o Position) int {
	return cmp.Or(cmp.Compare(o.Created, p.Created), cmp.Compare(o.ID, p.ID))
}

// Position returns the instance's place.
func (in *Instance) Position() Position { return Position{in.Created.UnixMicro(), in.ID} }

// Label is the digest of one key of an instance's metadata, with its value.
type Label [16]byte

// UnlistedPrefix begins the keys of metadata that get no label, and so cost no row.
const UnlistedPrefix = "saga."

// LabelsOf returns the labels for metadata.
func LabelsOf(metadata map[string]string) (labels []Label) {
	if len(metadata) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if !strings.HasPrefix(key, UnlistedPrefix) {
			sum := sha256.Sum256([]byte(strconv.Itoa(len(key)) + ":" + key + metadata[key]))
			labels = append(labels, Label(sum[:16]))
		}
	}
	return labels
}
