package compat

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/compat/testdata/v1/flow"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

var record = flag.Bool("record", false, "write the current format version's data; never for a version that is released")

// TestRecord checks that today's code still brings the instances to the states that the stored ones were left in.
func TestRecord(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		leaveInstances(t, source)
		if !*record {
			return
		}
		if save(t, source, "saga"); !filepath.IsAbs(source) {
			return
		}
		admin := runtime.NewAdmin(testdb.Open(t, source), codecV1(t))
		must(t, os.MkdirAll(filepath.Join(v1, "histories"), 0o755))
		for _, instance := range instancesV1 {
			exported, err := admin.Export(t.Context(), instance.id)
			must(t, errors.Join(err, os.WriteFile(filepath.Join(v1, "histories", instance.id+".json"), append(exported, '\n'), 0o644)))
		}
	})
}

// save writes a database to the current version's folder.
func save(t *testing.T, source, name string) {
	if !filepath.IsAbs(source) {
		must(t, os.WriteFile(filepath.Join(v1, name+".mysql.sql"), dumpMySQL(t, source), 0o644))
		return
	}
	path := filepath.Join(v1, name+".sqlite")
	db, err := sql.Open("sqlite", source)
	must(t, errors.Join(err, os.RemoveAll(path)))
	_, err = db.ExecContext(t.Context(), "VACUUM INTO ?", path)
	must(t, errors.Join(err, db.Close()))
}

// leaveInstances ends with a worker that has lost its store, so that rows still name it.
func leaveInstances(t *testing.T, source string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	flow.Broken = true
	defer func() { flow.Broken = false }()
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	b := &bank{before: func(ctx context.Context) error {
		switch info := runtime.Step(ctx); info.InstanceID + " " + info.Name {
		case "running Bank.Debit", "rolling-back Bank.Refund":
			signal()
			<-ctx.Done()
			return ctx.Err()
		case "refund-failed Bank.Refund":
			return errors.New("the provider is down")
		}
		return nil
	}}
	workers, st := testdb.Open(t, source), testdb.Open(t, source)
	_, stop := work(t, workers, b, runtime.WithDrain(0), runtime.WithObserver(runtime.ObserverFunc(func(context.Context, runtime.HistoryEvent) { signal() })))
	transfers, admin := flow.NewTransferClient(runtime.NewClient(st)), runtime.NewAdmin(st)
	await := func(id string, last ...runtime.EventKind) {
		for {
			events, err := transfers.Get(id).History(ctx)
			for _, kind := range last {
				if err == nil && slices.ContainsFunc(events, func(e runtime.HistoryEvent) bool { return e.Kind == kind }) {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
				t.Fatalf("%s has none of %q", id, last)
			}
		}
	}
	for _, instance := range instancesV1 {
		id := instance.id
		if id == "queued" {
			must(t, workers.Close())
			stop()
			transfers = flow.NewTransferClient(runtime.NewClient(st, codecV1(t)))
			must(t, transfers.Get("inbox").SendApproval(ctx, flow.Approval{By: "then"}, runtime.WithID("once")))
		}
		_, err := transfers.Start(ctx, flow.Order{Cents: 500, Plan: instance.plan}, runtime.WithID(id), runtime.WithMetadata(map[string]string{"fixture": id}))
		switch must(t, err); id {
		case "queued":
		case "running":
			await(id, runtime.Checkpointed)
		case "rolling-back":
			await(id, runtime.RollbackStepCompleted)
		case "parent", "to-cancel":
			await(id+"/child", runtime.WaitStarted)
		default:
			await(id, runtime.WorkflowCompleted, runtime.WorkflowErrored, runtime.WorkflowStuck, runtime.WaitStarted, runtime.TimerStarted)
		}
		switch id {
		case "cancelled":
			must(t, transfers.Get(id).Cancel(ctx))
			await(id, runtime.WorkflowCancelled)
		case "terminated":
			must(t, admin.Terminate(ctx, id))
			await(id, runtime.WorkflowTerminated)
		case "paused":
			must(t, admin.Pause(ctx, id))
			await(id, runtime.WorkflowPaused)
		}
		if got, err := transfers.Get(id).Describe(ctx); err != nil || got.Status != instance.left {
			t.Errorf("%s was left %s, want %s (%v)", id, got.Status, instance.left, err)
		}
	}
}

func dumpMySQL(t *testing.T, dsn string) (dump []byte) {
	db, err := sql.Open("mysql", dsn)
	must(t, err)
	defer func() { must(t, db.Close()) }()
	each := func(query string, f func(cells []string, types []*sql.ColumnType)) {
		rows, err := db.QueryContext(t.Context(), query)
		must(t, err)
		types, err := rows.ColumnTypes()
		for must(t, err); rows.Next(); {
			cells, targets := make([]string, len(types)), make([]any, len(types))
			for i := range cells {
				targets[i] = &cells[i]
			}
			must(t, rows.Scan(targets...))
			f(cells, types)
		}
		must(t, rows.Err())
	}
	serversDefaults := regexp.MustCompile(` DEFAULT CHARSET=\S+( COLLATE=\S+)?`)
	each("SHOW TABLES", func(table []string, _ []*sql.ColumnType) {
		each("SHOW CREATE TABLE "+table[0], func(cells []string, _ []*sql.ColumnType) {
			dump = fmt.Appendf(dump, "%s;\n", serversDefaults.ReplaceAllString(cells[1], ""))
		})
		each("SELECT * FROM "+table[0], func(cells []string, types []*sql.ColumnType) {
			for i, cell := range cells {
				if !strings.HasSuffix(types[i].DatabaseTypeName(), "INT") {
					cells[i] = fmt.Sprintf("x'%x'", cell)
				}
			}
			dump = fmt.Appendf(dump, "INSERT INTO %s VALUES (%s);\n", table[0], strings.Join(cells, ", "))
		})
	})
	return dump
}
