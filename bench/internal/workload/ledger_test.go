package workload

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

// play does the actions of client 0's saga number, each with the input that it should have.
func play(l *Ledger, number int, actions ...Action) {
	stages := map[Action]int{Charge: 1, Ship: 2, Refund: 1}
	for _, a := range actions {
		o := NewOrder(0, number)
		o.Stage = stages[a]
		_, _ = l.Do(a, o)
	}
}

// beforeFailure returns a Ledger whose one client has had nine sagas, so that the next is the one that fails.
func beforeFailure() *Ledger {
	l := NewLedger(1)
	for number := range 9 {
		play(l, number, Reserve, Charge, Ship)
	}
	return l
}

func wantFault(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a fault with %q (none, if that is empty)", err, want)
	}
}

func TestLedgerAcceptsOnlyTheRightUndos(t *testing.T) {
	for name, c := range map[string]struct {
		undos []Action
		fault string
	}{
		"right":          {[]Action{Refund, Release}, ""},
		"absent":         {nil, "saga 9 of client 0 ended without Refund"},
		"first missing":  {[]Action{Release}, "ran Release"},
		"last missing":   {[]Action{Refund}, "ended without Release"},
		"out of order":   {[]Action{Release, Refund}, "ran Release"},
		"repeated":       {[]Action{Refund, Refund, Release}, "ran Refund"},
		"repeated later": {[]Action{Refund, Release, Refund}, "ran Refund"},
		"retry instead":  {[]Action{Ship, Refund, Release}, "ran Ship"},
	} {
		t.Run(name, func(t *testing.T) {
			l := beforeFailure()
			play(l, 9, Reserve, Charge, Ship)
			play(l, 9, c.undos...)
			wantFault(t, l.Verify([]int{10}), c.fault)
		})
	}
}

func TestLedgerAcceptsOnlyTheRightSteps(t *testing.T) {
	for name, c := range map[string]struct {
		actions []Action
		results int
		fault   string
	}{
		"right":             {[]Action{Reserve, Charge, Ship}, 1, ""},
		"none":              {nil, 1, "ended without Reserve"},
		"missing":           {[]Action{Reserve, Ship}, 1, "ran Ship"},
		"repeated":          {[]Action{Reserve, Charge, Charge, Ship}, 1, "ran Charge"},
		"needlessly undone": {[]Action{Reserve, Charge, Ship, Refund, Release}, 1, "ran Refund"},
		"no result":         {[]Action{Reserve, Charge, Ship}, 0, "had no result"},
	} {
		t.Run(name, func(t *testing.T) {
			l := NewLedger(1)
			play(l, 0, c.actions...)
			wantFault(t, l.Verify([]int{c.results}), c.fault)
		})
	}
}

func TestLaterSagasDoNotHideAnAbsentUndo(t *testing.T) {
	l := beforeFailure()
	play(l, 9, Reserve, Charge, Ship)
	play(l, 10, Reserve, Charge, Ship)
	wantFault(t, l.Verify([]int{11}), "when Refund")
}

func TestLedgerRefusesAWrongInput(t *testing.T) {
	l := NewLedger(1)
	for _, a := range []Action{Reserve, Charge, Ship} {
		_, _ = l.Do(a, NewOrder(0, 0)) // not the previous step's output
	}
	wantFault(t, l.Verify([]int{1}), "ran Charge")
}

func TestOnlyTheRightResultPasses(t *testing.T) {
	good, bad := NewOrder(0, 0), NewOrder(0, 9)
	shipped := good
	shipped.Stage = 3
	wantFault(t, good.CheckResult(shipped, nil), "")
	wantFault(t, good.CheckResult(good, nil), "returned")
	wantFault(t, good.CheckResult(Order{}, ErrDeclined), "declined")
	wantFault(t, bad.CheckResult(Order{}, ErrDeclined), "")
	wantFault(t, bad.CheckResult(Order{}, nil), "succeeded")
	wantFault(t, bad.CheckResult(Order{}, errors.New("no database")), "no database")
}

func TestAnOrderIsAboutAHundredBytes(t *testing.T) {
	data, err := json.Marshal(NewOrder(100, 100))
	if err != nil || len(data) < 95 || len(data) > 105 {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}
