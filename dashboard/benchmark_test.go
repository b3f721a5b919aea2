package dashboard_test

import (
	"cmp"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/dashboard/internal/market"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

const (
	million = 1_000_000
	chunk   = 10_000
)

var instances = flag.Int("instances", million, "how many instances BenchmarkFilters searches")

// originals are real orders, each with its number of copies in a chunk.
var originals = []struct {
	id     string
	basket market.Basket
	status runtime.Status
	copies int
}{
	{"failed", unsent, runtime.StatusErrored, 40},
	{"stuck", broken, runtime.StatusStuck, 2},
	{"waiting", reviewed, runtime.StatusWaiting, 500},
	{"undone", unsent, runtime.StatusErrored, 458},
	{"sold", sold, runtime.StatusComplete, 8970},
	{"skipped", unsent, runtime.StatusErrored, 10}, // its refund is then skipped
	{"left", reviewed, runtime.StatusWaiting, 20},  // it is then terminated
}

// crowd returns the operator of a MySQL database that has so many instances from 30 days. They are in four workflows, which gives
// the first page the most large groups that it counts in full.
func crowd(b *testing.B, size int) *runtime.Admin {
	dsn := testdb.MySQLDSN(b)
	st := testdb.Open(b, dsn)
	admin, shop := runtime.NewAdmin(st), &market.Shop{}
	client, stop := work(b, st, shop)
	await := func(id string, status runtime.Status) {
		for must(client.Describe(b.Context(), id)).Status != status {
			time.Sleep(100 * time.Millisecond)
		}
	}
	outages := map[string]*string{"failed": new("the provider answered 503"), "skipped": new("the account is closed")}
	for _, o := range originals {
		shop.Outage.Store(outages[o.id])
		must(client.Start(b.Context(), "Order", o.basket, runtime.WithID(o.id), runtime.WithMetadata(map[string]string{"region": "eu"})))
		await(o.id, o.status)
	}
	if err := errors.Join(admin.SkipRollback(b.Context(), "skipped", "refunded by hand"), admin.Terminate(b.Context(), "left")); err != nil {
		b.Fatal(err)
	}
	await("skipped", runtime.StatusErrored)
	for len(must(admin.List(b.Context(), runtime.Filter{Unsettled: true, IDPrefix: "left"}, "", 1)).Instances) == 0 {
		time.Sleep(100 * time.Millisecond)
	}
	stop()
	fill(b, dsn, size)
	total := 0
	for _, c := range must(admin.Counts(b.Context(), runtime.Filter{}, 0)) {
		total += c.N
	}
	if total != size+len(originals) {
		b.Fatalf("the database has %d instances", total)
	}
	return admin
}

// reportTimes calls f in the benchmark's loop, and reports its mean and its slowest time.
func reportTimes(b *testing.B, f func()) {
	var slowest time.Duration
	for b.Loop() {
		began := time.Now()
		f()
		slowest = max(slowest, time.Since(began))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "mean-ms")
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
}

// BenchmarkFilters asks for the first 50 instances that match a filter on effects or errors. A search by error that finds too few
// stops after 4,000 instances, so those cases show the most that one call costs.
func BenchmarkFilters(b *testing.B) {
	if *instances < chunk || *instances%chunk != 0 {
		b.Fatalf("-instances must be a multiple of %d", chunk)
	}
	admin := crowd(b, *instances)
	failed := must(admin.List(b.Context(), runtime.Filter{IDPrefix: "failed"}, "", 1)).Instances[0].StepErr.Error()
	for _, c := range []struct {
		name   string
		filter runtime.Filter
		finds  bool
	}{
		{"unsettled", runtime.Filter{Unsettled: true}, true},
		{"unsettled by workflow and step", runtime.Filter{Unsettled: true, Workflow: "Order", Step: "Shop.Charge"}, true},
		{"unsettled by status", runtime.Filter{Unsettled: true, Statuses: []runtime.Status{runtime.StatusTerminated}}, true},
		{"unsettled by metadata", runtime.Filter{Unsettled: true, Metadata: map[string]string{"region": "eu"}}, true},
		{"unsettled that none is", runtime.Filter{Unsettled: true, Statuses: []runtime.Status{runtime.StatusComplete}}, false},
		{"skipped", runtime.Filter{Skipped: true}, true},
		{"skipped and unsettled that none is", runtime.Filter{Skipped: true, Unsettled: true}, false},
		{"error", runtime.Filter{Error: "answered 503"}, true},
		{"error that none has", runtime.Filter{Error: "no such error"}, false},
		{"cause", runtime.Filter{Cause: failed}, true},
		{"cause by rollback and step", runtime.Filter{Cause: failed, Rollback: runtime.OutcomeFailed, Step: "Shop.Charge"}, true},
		{"cause that no unsettled one has", runtime.Filter{Cause: "no such error", Unsettled: true}, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			reportTimes(b, func() {
				if found := len(must(admin.List(b.Context(), c.filter, "", 50)).Instances); found > 0 != c.finds {
					b.Fatalf("it has found %d instances", found)
				}
			})
		})
	}
}

// BenchmarkPages renders pages of a database that has 1,000,000 instances.
func BenchmarkPages(b *testing.B) {
	admin := crowd(b, million)
	handler := dashboard.New(admin)
	for _, c := range []struct{ name, address, shows string }{
		{"first page", "", ">4,001<"},
		{"workflow", "workflow?name=Order", ">4,001<"},
		{"list", "instances", "order-0999999"},
		{"list by workflow and status", "instances?workflow=Order&status=errored", "rolled back"},
		{"list by rollback and step", "instances?rollback=failed&step=Shop.Charge", ">4,001<"},
		{"list by time", "instances?status=complete&since=20d&until=10d", "order-0666"},
		{"list by a narrow prefix", "instances?id_prefix=order-05000", "order-0500099"},
		{"list by a wide prefix", "instances?id_prefix=order-00", "order-0099999"},
		{"list by a wide prefix and metadata", "instances?id_prefix=order-00&metadata=region%3Deu", "order-0099999"},
		{"list by a prefix of the newest", "instances?id_prefix=order-09", "order-0999999"},
		{"list by a prefix of all", "instances?id_prefix=order", "order-0999999"},
		{"list by metadata", "instances?metadata=region%3Deu", "order-0999999"},
		{"list by metadata and status", "instances?metadata=region%3Deu&status=stuck", ">201<"},
		{"list by metadata and rollback", "instances?metadata=region%3Deu&rollback=failed", "503"},
	} {
		b.Run(c.name, func(b *testing.B) {
			reportTimes(b, func() {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, home+c.address, nil))
				if w.Code != http.StatusOK || !strings.Contains(w.Body.String(), c.shows) {
					b.Fatalf("status %d, and the page should have %s: %.3000s", w.Code, c.shows, w.Body)
				}
			})
		})
	}
}

// fill copies the originals' rows and metadata, but not their histories, which none of these pages reads.
func fill(b *testing.B, dsn string, size int) {
	db := must(sql.Open("mysql", dsn))
	defer func() { _ = db.Close() }()
	db.SetMaxOpenConns(1) // the session has a setting
	// Without the right to do this, the fill is only slower.
	_, _ = db.Exec("SET SESSION sql_log_bin = 0")
	must(db.Exec("CREATE TABLE copies (n INT PRIMARY KEY, original VARBINARY(255) NOT NULL)"))
	var rows []string
	for _, o := range originals {
		for range o.copies {
			const stride = 7919 // has no factor in common with chunk, so it mixes the kinds
			rows = append(rows, fmt.Sprintf("(%d,'%s')", len(rows)*stride%chunk, o.id))
		}
	}
	must(db.Exec("INSERT INTO copies VALUES " + strings.Join(rows, ",")))

	const period = 30 * 24 * time.Hour
	created := fmt.Sprintf("%d+(@first+n)*%d", time.Now().Add(-period).UnixMicro(), (period / time.Duration(size)).Microseconds())
	changed := map[string]string{
		"id": "CONCAT('order-',LPAD(@first+n,7,'0'))", "created_us": created, "updated_us": created,
		"workflow": "IF(original IN ('failed','stuck'),workflow,ELT(1+n%4,workflow,'Bundle','Stocktake','Return'))",
	}
	for _, table := range []string{"saga_instances", "saga_labels"} {
		var columns string
		const query = "SELECT GROUP_CONCAT(column_name) FROM information_schema.columns WHERE table_schema=DATABASE() AND table_name=?"
		if err := db.QueryRow(query, table).Scan(&columns); err != nil {
			b.Fatal(err)
		}
		var values []string
		for column := range strings.SplitSeq(columns, ",") {
			values = append(values, cmp.Or(changed[column], column))
		}
		for first := 0; first < size; first += chunk {
			must(db.Exec(fmt.Sprint("SET @first=", first)))
			must(db.Exec(fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT %[3]s FROM copies STRAIGHT_JOIN %[1]s ON id=original", table, columns, strings.Join(values, ","))))
		}
		must(db.Exec("ANALYZE TABLE " + table))
	}
}
