package room

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

const plenty = 1 << 40

var (
	now              = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	laneNames        = map[storage.Lane]string{storage.Rollbacks: "rollbacks", storage.Begun: "begun", atMail: "throttled", atCharge: "atCharge", storage.Unstarted: "unstarted"}
	atMail, atCharge = storage.ThrottledAt("Mail"), storage.ThrottledAt("Charge")
)

func head(workflow string, lane storage.Lane, due time.Duration) storage.Head {
	return storage.Head{Workflow: workflow, Lane: lane, Due: now.Add(due)}
}

func fill(r *Room, workflow string, lane storage.Lane, n int, size int64) (seats []Seat) {
	for range n {
		seats = append(seats, r.Admit(&storage.Claimed{Instance: storage.Instance{Workflow: workflow}, Lane: lane, Size: size}))
	}
	return seats
}

// plan returns a plan as text, such as "5 of A/begun≤3 B/begun≤2".
func plan(r *Room, at time.Duration, heads ...storage.Head) string {
	p := r.Plan(heads, now.Add(at), func(string, storage.Lane) int { return 8 })
	if len(p.Shares) == 0 {
		return "nothing"
	}
	r.Settle()
	text := fmt.Sprint(p.Places, " of")
	for _, s := range p.Shares {
		text += fmt.Sprintf(" %s/%s≤%d", s.Workflow, laneNames[s.Lane], min(s.Places, p.Places))
	}
	return text
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("the plan is %q, want %q", got, want)
	}
}

func TestRollbacksComeFirstAndWorkflowsEvenOut(t *testing.T) {
	r := New(20, plenty)
	fill(r, "A", storage.Begun, 4, 0)
	fill(r, "C", storage.Begun, 10, 0)
	want(t, plan(r, 0,
		head("A", storage.Unstarted, -time.Hour), head("A", storage.Begun, 0), head("B", storage.Unstarted, 0),
		head("C", storage.Begun, 0), head("C", storage.Rollbacks, 0), head("D", storage.Begun, time.Second),
	), "6 of C/rollbacks≤6 B/unstarted≤5 A/begun≤1 C/begun≤6 A/unstarted≤6")
}

func TestEveryEighthClaimGoesToTheLongestDue(t *testing.T) {
	r, firsts := New(1, plenty), ""
	for range 16 {
		firsts += strings.Fields(plan(r, 0, head("A", storage.Rollbacks, 0), head("B", storage.Unstarted, -time.Hour)))[2][:1]
	}
	want(t, firsts, "AAAAAAABAAAAAAAB")
}

func TestAFullRoomHasReservesForRollbacksAndForSmallWorkflows(t *testing.T) {
	r, busy := New(320, plenty), head("A", storage.Unstarted, 0)
	seats := fill(r, "A", storage.Unstarted, 300, 0)
	want(t, plan(r, 0, busy), "nothing")
	if _, ok := r.AdmitNew("A", 0); ok || !r.HasBacklog() {
		t.Error("a start has overtaken the backlog")
	}
	want(t, plan(r, 0, busy, head("B", storage.Unstarted, 0)), "10 of B/unstarted≤2")
	fill(r, "B", storage.Unstarted, 2, 0)
	want(t, plan(r, 0, busy, head("B", storage.Unstarted, 0)), "nothing")
	want(t, plan(r, 0, busy, head("A", storage.Rollbacks, 0)), "18 of A/rollbacks≤18")

	// Instances that grow cannot take the reserve, and neither can rollbacks exceed the number of instances.
	r.Resize(&seats[0], 100)
	want(t, plan(r, 0, head("A", storage.Rollbacks, 0)), "10 of A/rollbacks≤10")
	r.Resize(&seats[0], 1)
	fill(r, "A", storage.Rollbacks, 18, 0)
	want(t, plan(r, 0, head("A", storage.Rollbacks, 0)), "nothing")
	if !r.Vacate(&seats[0]) {
		t.Error("a free place does not call for a new plan")
	}
}

func TestThrottledInstancesAreFetchedAsTheWaitingOnesGetTheirTurns(t *testing.T) {
	r, throttled := New(100, plenty), head("A", atMail, time.Hour)
	want(t, plan(r, 0, throttled), "94 of A/throttled≤8")
	seats := fill(r, "A", atMail, 8, 0)
	want(t, plan(r, 0, throttled), "nothing")
	want(t, plan(r, 0, throttled, head("A", atCharge, time.Hour)), "86 of A/atCharge≤8")
	if r.SetWaiting(&seats[0], storage.Lanes) || !r.SetWaiting(&seats[1], storage.Lanes) {
		t.Error("the second turn, and no earlier one, should call for a new plan")
	}
	want(t, plan(r, 0, throttled), "86 of A/throttled≤2")
	fill(r, "A", atMail, 2, 0)
	want(t, plan(r, refillEvery-1, throttled), "nothing")
	want(t, plan(r, refillEvery, throttled), "84 of A/throttled≤8")
	want(t, plan(r, time.Hour, throttled), "84 of A/throttled≤84")
}

func TestARunThatIsLargerThanItWasStoredTeachesTheNextClaim(t *testing.T) {
	r := New(1000, 16*leastPlace)
	seats := fill(r, "A", storage.Unstarted, 16, 100)
	const size = 4 * leastPlace / copies
	var stayed int
	for i := range seats {
		if r.Load(&seats[i], size) {
			stayed++
		} else {
			r.Vacate(&seats[i])
		}
	}
	if r.used > 16+5 || stayed < 3 {
		t.Errorf("%d instances of 5 places stay in a room of 16, and take %d", stayed, r.used)
	}
	r.used = 0
	share := r.Plan([]storage.Head{head("A", storage.Unstarted, 0)}, now, nil).Shares
	if places := share[0].PlacesFor(100); places != 5 {
		t.Errorf("the next claim counts %d places for such an instance", places)
	}
}
