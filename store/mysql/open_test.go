package mysql_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/store/mysql"
)

const secret = "hunter2"

// refused checks that opening gives one line that has all of want in it, and no password.
func refused(t *testing.T, dsn string, opts []mysql.Option, want ...string) {
	t.Helper()
	st, err := mysql.Open(t.Context(), dsn, opts...)
	if err == nil {
		must(t, st.Close())
		t.Fatal("it opened")
	}
	text := err.Error()
	if strings.Contains(text, secret) || strings.Contains(text, "\n") ||
		slices.ContainsFunc(want, func(s string) bool { return !strings.Contains(text, s) }) {
		t.Fatalf("got %q, want one line with %q and no password", text, want)
	}
}

func edited(t *testing.T, dsn string, edit func(*driver.Config)) string {
	cfg, err := driver.ParseDSN(dsn)
	must(t, err)
	edit(cfg)
	return cfg.FormatDSN()
}

func TestServerThatCannotBeUsedGivesOneClearError(t *testing.T) {
	listen := func() net.Listener {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		return l
	}
	silent, gone := listen(), listen()
	must(t, gone.Close())
	refused(t, "app:"+secret+"@tcp("+gone.Addr().String()+")/bank", nil, `"bank"`, gone.Addr().String(), "refused")
	refused(t, "mysql://app:"+secret+"@"+gone.Addr().String()+"/bank", nil, `"bank"`, gone.Addr().String(), "refused")
	refused(t, "app:"+secret+"@tcp("+silent.Addr().String()+")/bank?timeout=50ms", nil, "no answer from a MySQL server within 50ms")
}

func TestWrongDatabaseGivesOneClearErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	db := pool(t, dsn)
	refused(t, edited(t, dsn, func(c *driver.Config) { c.Passwd = secret }), nil, "Access denied")
	refused(t, edited(t, dsn, func(c *driver.Config) { c.DBName += "_typo" }), nil, "Unknown database", "_typo")
	refused(t, with(dsn, "maxAllowedPacket=4096"), nil, "maxAllowedPacket")
	refused(t, dsn, []mysql.Option{mysql.WithoutMigration()}, "no saga schema")
	if value[bool](t, db, "SELECT @@log_bin") {
		refused(t, with(dsn, "binlog_format=%27STATEMENT%27"), nil, "binlog_format")
	}
	if _, err := mysql.New(t.Context(), pool(t, edited(t, dsn, func(c *driver.Config) { c.DBName = "" }))); err == nil ||
		!strings.Contains(err.Error(), "names no database") {
		t.Errorf("on a pool with no database: %v", err)
	}

	exec(t, db, "CREATE TABLE saga_instances (uuid INT PRIMARY KEY)")
	refused(t, dsn, nil, "saga_instances", "did not create")
	if got := tables(t, db); len(got) != 1 {
		t.Errorf("the tables are %v", got)
	}
}

func TestEveryTableOfAnotherProgramIsNoticed(t *testing.T) {
	t.Parallel()
	dsn, migrated := testdb.MySQLDSN(t), testdb.MySQLDSN(t)
	open(t, migrated)
	db, ours := pool(t, dsn), pool(t, migrated)
	for _, name := range tables(t, ours) {
		exec(t, db, "CREATE TABLE "+name+" (uuid INT PRIMARY KEY)")
		refused(t, dsn, nil, "table "+name+" that saga did not create")
		exec(t, db, "DROP TABLE "+name)
	}

	// The name was free under version 1 of the schema.
	exec(t, ours, "DELETE FROM saga_schema WHERE version>1")
	exec(t, ours, "DROP TABLE saga_key_times")
	exec(t, ours, "CREATE TABLE saga_key_times (id INT PRIMARY KEY)")
	refused(t, migrated, nil, "table saga_key_times that saga did not create")
}

func TestURLOpensTheSameDatabase(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	cfg, err := driver.ParseDSN(newProxy(t, dsn).dsn)
	must(t, err)
	u := url.URL{Scheme: "mysql", User: url.UserPassword(cfg.User, cfg.Passwd), Host: cfg.Addr, Path: cfg.DBName}
	open(t, u.String()).Start("a", storage.Keep)
	open(t, dsn).History("a", storagetest.Creation("a").Data)
}

func TestNewerSchemaIsRefusedWithBothVersions(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	open(t, dsn)
	db := pool(t, dsn)
	current := value[int](t, db, "SELECT MAX(version) FROM saga_schema")
	exec(t, db, "INSERT INTO saga_schema VALUES (999)")
	refused(t, dsn, nil, "version 999", fmt.Sprint("version ", current))
}

func TestPrintedScriptMakesADatabaseThatOpensWithoutMigration(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	db := pool(t, with(dsn, "multiStatements=true"))
	exec(t, db, mysql.MigrationScript(0))
	st, err := mysql.Open(t.Context(), dsn, mysql.WithoutMigration())
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	f := fixture(t, st)
	f.Start("a", storage.Keep)
	f.Equal("what is left to apply", mysql.MigrationScript(value[int](t, db, "SELECT MAX(version) FROM saga_schema")), "")
}

func TestCurrentSchemaNeedsNoRightToAlterIt(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	open(t, dsn)
	db := pool(t, dsn)
	db.SetMaxOpenConns(1)
	exec(t, db, "SET SESSION TRANSACTION READ ONLY")
	borrow(t, db).History("a")
}

func TestProcessesMigrateAtOnce(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			st, err := mysql.Open(t.Context(), dsn)
			if err == nil {
				err = st.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	open(t, dsn).Start("a", storage.Keep)
}

func TestMigrationThatStoppedHalfwayIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	for _, statement := range []string{"EXISTS saga_instances", "EXISTS saga_inbox", "INTO saga_schema"} {
		dsn := testdb.MySQLDSN(t)
		p := newProxy(t, dsn)
		stop := p.stopAt(statement)
		ctx, die := context.WithCancel(t.Context())
		failed := make(chan error)
		go func() {
			_, err := mysql.Open(ctx, p.dsn)
			failed <- err
		}()
		<-stop.sprung
		refused(t, dsn, []mysql.Option{mysql.WithoutMigration()}, "apply the migrations")
		f := open(t, dsn)
		f.Start("a", storage.Keep)
		f.Send(storage.Message{ID: "a", Key: "k"}, nil)
		die()
		if <-failed == nil {
			t.Error("the first process opened its store")
		}
	}
}

func TestClosingLeavesTheApplicationsPoolOpen(t *testing.T) {
	t.Parallel()
	db := pool(t, testdb.MySQLDSN(t))
	must(t, borrow(t, db).Store.Close())
	must(t, db.Ping())
}
