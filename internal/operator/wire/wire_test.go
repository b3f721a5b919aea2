package wire_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/call"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

var update = flag.Bool("update", false, "rewrite testdata/forms.json")

// full returns a T in which every field is set, and text is its field's name, so that a lost or swapped one shows.
func full[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem(), "", new(int64), 0)
	return value
}

func fill(v reflect.Value, name string, n *int64, pointers int) {
	*n++
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Date(2027, 1, 31, 4, 0, int(*n), 0, time.FixedZone("", 3600))
	case *time.Duration:
		*p = time.Duration(*n) * 1500 * time.Millisecond
	case *json.RawMessage:
		*p = fmt.Appendf(nil, `{%q: 9007199254740993}`, name)
	case *error:
		*p = errors.New(name)
	default:
		switch v.Kind() {
		case reflect.String:
			v.SetString(name)
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Int:
			v.SetInt(*n)
		case reflect.Float64:
			v.SetFloat(0.5)
		case reflect.Pointer:
			if pointers == 0 {
				v.Set(reflect.New(v.Type().Elem()))
				fill(v.Elem(), name, n, 1)
			}
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), name, n, pointers)
		case reflect.Map:
			item := reflect.New(v.Type().Elem()).Elem()
			fill(item, name, n, pointers)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.ValueOf("key"), item)
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					fill(value, field.Name, n, pointers)
				}
			}
		}
	}
}

// Other programs read these forms. The file may gain keys, and must lose or rename none.
func TestTheFormsAreAsRecorded(t *testing.T) {
	selection := &bulk.Selection{Action: bulk.Cancel, Targets: []bulk.Target{{ID: "a"}, {ID: "\xff"}}}
	job := bulk.Job{
		ID: "ID", Action: "skip", Args: bulk.Args{Step: "Step", Count: 1, Unsettled: true, Force: true, To: "To"}, Filter: &runtime.Filter{Unsettled: true},
		Rate: 0.5, By: "By", Reason: "Reason", StoppedBy: "StoppedBy", FinishedBy: "FinishedBy", State: bulk.Ended,
		Began: full[time.Time](), Ended: full[time.Time]().Add(time.Hour), Selected: 2, Counts: map[bulk.Fate]int{bulk.FailedAgain: 2},
	}
	var got bytes.Buffer
	err := wire.WriteIndented(&got, map[string]any{
		"instance": wire.NewInstance(full[runtime.Instance]()), "page": wire.NewPage(full[runtime.Page]()),
		"history": wire.NewHistory(full[[]runtime.HistoryEvent]()), "counts": wire.NewCounts(full[[]runtime.Count]()),
		"workflows": wire.NewWorkflows(full[[]runtime.WorkflowInfo]()), "workers": wire.NewWorkers(full[[]runtime.WorkerInfo]()),
		"schedules": wire.NewSchedules(full[[]runtime.ScheduleInfo]()), "schedule_action": full[wire.ScheduleAction](),
		"bulk": wire.NewBulkResult(selection, full[bulk.Result]()), "dry_run": wire.NewDryRun(selection), "action": wire.NewAction("pause", "a"),
		"trouble": full[wire.Trouble](), "migration": full[wire.Migration](), "listening": full[wire.Listening](), "failure": full[wire.Failure](),
		"call": wire.NewCall(call.Result{
			Request: call.Request{Instance: "Instance", Event: "Event", ID: "ID"}, Outcome: call.Failed, Reply: full[json.RawMessage](), Err: runtime.ErrNotFound,
		}),
		"queues": wire.NewQueues(full[[]runtime.QueueInfo]()), "versions": wire.NewVersions(full[runtime.VersionReport]()),
		"version_action": full[wire.VersionAction](), "shortage": wire.NewShortage(full[triage.Shortage]()),
		"effect": full[wire.Effect](), "undo_plan": wire.NewUndoPlan("a", full[[]runtime.PlannedRollback]()), "started": full[wire.Started](),
		"reindexed": full[wire.Reindexed](), "selection": wire.NewSelection(selection, true, new(full[wire.UndoPreview]())),
		"job": wire.NewJob(job, full[[]bulk.Entry]()),
		"empty": []any{
			wire.NewPage(runtime.Page{}), wire.NewHistory(nil), wire.NewCounts(nil), wire.NewWorkflows(nil), wire.NewWorkers(nil), wire.NewSchedules(nil),
			wire.NewInstance(runtime.Instance{}), wire.NewHistoryEvent(runtime.HistoryEvent{}), wire.NewWorkflowInfo(runtime.WorkflowInfo{}),
			wire.NewQueues(nil), wire.NewVersions(runtime.VersionReport{}),
		},
	})
	if err == nil && *update {
		err = os.WriteFile("testdata/forms.json", got.Bytes(), 0o644)
	}
	want, unread := os.ReadFile("testdata/forms.json")
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got.Bytes(), want) {
		t.Errorf("the forms have changed; run go test -update, and see that the diff takes no key away:\n%s", &got)
	}
}

func TestAnyIDComesBackFromOneVisibleLine(t *testing.T) {
	pieces := []string{"a", "é", "😀", `"`, `\`, "<", "\n", "\x00", "\x1b", "\x7f", "\u009b", "\u202e", "\U000e0041", "\ufffd", "\xff", "\xed\xa0\x80"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var id string
		for range 1 + random.IntN(4) {
			id += pieces[random.IntN(len(pieces))]
		}
		var (
			line strings.Builder
			ref  wire.Ref
		)
		err := wire.Write(&line, wire.NewRef(id))
		err = errors.Join(err, json.Unmarshal([]byte(line.String()), &ref))
		if err == nil && ref.IDBase64 != "" {
			ref.ID, err = wire.DecodeID(ref.IDBase64)
		}
		hidden := strings.IndexFunc(line.String(), func(r rune) bool { return !unicode.IsPrint(r) })
		if err != nil || ref.ID != id || hidden != line.Len()-1 {
			t.Fatalf("%q is written as %q, and read as %q, %v", id, &line, ref.ID, err)
		}
	}
}

func TestAnErrorHasTheCodeOfItsMostTellingCause(t *testing.T) {
	for code, err := range map[wire.Code]error{
		"terminated": errors.Join(runtime.ErrCancelled, runtime.ErrTerminated), "too_large": errors.Join(runtime.ErrInvalid, runtime.ErrTooLarge),
		"cancelled": runtime.ErrCancelled, "workflow_timeout": runtime.ErrWorkflowTimeout, "wait_timeout": runtime.ErrWaitTimeout,
		"step_deadline":   errors.Join(runtime.ErrAttemptTimeout, runtime.ErrStepDeadline),
		"attempt_timeout": runtime.ErrAttemptTimeout, "invalid": runtime.ErrInvalid, "not_found": runtime.ErrNotFound,
		"already_exists": runtime.ErrAlreadyExists, "finished": runtime.ErrFinished, "refused": runtime.ErrRefused, "other": os.ErrClosed,
		"move_pending": runtime.ErrMovePending, "changed": runtime.ErrChanged,
	} {
		err = fmt.Errorf("wrapped: %w", err)
		if got := wire.NewError(err); *got != (wire.Error{Code: code, Message: err.Error()}) {
			t.Errorf("got %+v, want the code %s", got, code)
		}
	}
}

func TestATimeIsInUTCUnlessItSaysOtherwise(t *testing.T) {
	now := time.Date(2027, 1, 31, 3, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"90m": "2027-01-31 01:30:00", "7d": "2027-01-24 03:00:00", "0": "2027-01-31 03:00:00",
		"2026-05-01": "2026-05-01 00:00:00", "2026-05-01 09:30": "2026-05-01 09:30:00", "2026-05-01 09:30:15": "2026-05-01 09:30:15",
		"2026-05-01T09:30:15+02:00": "2026-05-01 07:30:15", "2026-05-01T09:30:15": "2026-05-01 09:30:15", "2026-05-01T09:30": "2026-05-01 09:30:00",
		" 2026-05-01 09:30:15.250 UTC ": "2026-05-01 09:30:15", "5 min ago": "2027-01-31 02:55:00", "3 d ago": "2027-01-28 03:00:00",
		"2d3h ago": "2027-01-29 00:00:00", "1 h 30 min": "2027-01-31 01:30:00", "ago": "", "1d-1h": "", "1 2h": "", "65535d2562047h": "",
		"": "", "7": "", "-1h": "", "-1d": "", "999999d": "", "2026-02-30": "", "01/05/2026": "",
	} {
		got, err := wire.ParseTime(text, func(d time.Duration) time.Time { return now.Add(-d) })
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.DateTime) != want {
			t.Errorf("%q is %s, %v; want %q", text, got, err, want)
		}
	}
}
