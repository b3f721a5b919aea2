package dashboard_test

import (
	"cmp"
	"database/sql"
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
	{"sold", sold, runtime.StatusComplete, 9000},
}

// BenchmarkPages renders pages of a MySQL database that has 1,000,000 instances from 30 days. They are in four
// workflows, which gives the first page the most large groups that it counts in full.
func BenchmarkPages(b *testing.B) {
	dsn := testdb.MySQLDSN(b)
	st := testdb.Open(b, dsn)
	admin, shop := runtime.NewAdmin(st), &market.Shop{}
	client, stop := work(b, st, shop)
	for _, o := range originals {
		shop.Outage.Store(map[string]*string{"failed": new("the provider answered 503")}[o.id])
		must(client.Start(b.Context(), "Order", o.basket, runtime.WithID(o.id), runtime.WithMetadata(map[string]string{"region": "eu"})))
		for must(client.Describe(b.Context(), o.id)).Status != o.status {
			time.Sleep(100 * time.Millisecond)
		}
	}
	stop()
	fill(b, dsn)
	total := 0
	for _, c := range must(admin.Counts(b.Context(), runtime.Filter{}, 0)) {
		total += c.N
	}
	if total != million+len(originals) {
		b.Fatalf("the database has %d instances", total)
	}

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
			var slowest time.Duration
			for b.Loop() {
				w, began := httptest.NewRecorder(), time.Now()
				handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, home+c.address, nil))
				if slowest = max(slowest, time.Since(began)); w.Code != http.StatusOK || !strings.Contains(w.Body.String(), c.shows) {
					b.Fatalf("status %d, and the page should have %s: %.3000s", w.Code, c.shows, w.Body)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "mean-ms")
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
	}
}

// fill copies the originals' rows and metadata, but not their histories, which none of these pages reads.
func fill(b *testing.B, dsn string) {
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
	created := fmt.Sprintf("%d+(@first+n)*%d", time.Now().Add(-period).UnixMicro(), (period / million).Microseconds())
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
		for first := 0; first < million; first += chunk {
			must(db.Exec(fmt.Sprint("SET @first=", first)))
			must(db.Exec(fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT %[3]s FROM copies STRAIGHT_JOIN %[1]s ON id=original", table, columns, strings.Join(values, ","))))
		}
		must(db.Exec("ANALYZE TABLE " + table))
	}
}
