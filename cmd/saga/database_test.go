package main

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

var needASchema = []string{
	"overview", "list", "describe a", "history a", "history a --follow", "workflows", "workers", "schedule list", "dashboard --listen 127.0.0.1:0",
	"start W", "send a E", "cancel a", "retry-rollback --rollback failed --yes", "delete a", "schedule trigger a",
}

func TestOnlyMigrateCreatesAFile(t *testing.T) {
	t.Parallel()
	path := testdb.SQLitePath(t)
	c := emptyConsole(t, path)
	for _, line := range needASchema {
		c.fails("name the database with --db or SAGA_DB", strings.Fields(line)...)
	}
	c.ok("__complete", "describe", "")
	c.ok("migrate", "--print").shows("CREATE TABLE", "saga_instances")
	if files, err := os.ReadDir(filepath.Dir(path)); err != nil || len(files) > 0 {
		t.Fatalf("the directory has %v, %v", files, err)
	}
	c.ok("migrate").shows("up to date")
	c.ok("migrate")
	c.ok("list").says("No instance matches.")

	other := c.file("not a database")
	c.fails("not a saga database", "migrate", "--db", other)
	if data, err := os.ReadFile(other); err != nil || string(data) != "not a database" {
		t.Errorf("the file now has %q, %v", data, err)
	}
}

func TestCAFileReachesTheStoreInEveryFormOfDSN(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	c.fails("--db-ca is for MySQL", "list", "--db-ca", "ca.pem")
	c.fails("--db-ca is empty", "list", "--db-ca", "")
	// The file is read before anything is dialled.
	file, socket := filepath.Join(t.TempDir(), "a&b?@.pem"), filepath.Join(t.TempDir(), "socket")
	c.must(os.WriteFile(file, []byte("no certificate"), 0o600))
	for _, dsn := range []string{"app:p?w@unix(" + socket + ")/bank", "app@unix(" + socket + ")/bank?tls=true"} {
		c.fails(`a&b?@.pem" has no certificate`, "list", "--db", dsn, "--db-ca", file)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	defer func() { c.must(listener.Close()) }()
	c.env["SAGA_DB_CA"] = file
	c.fails("has no certificate", "list", "--db", "mysql://app@"+listener.Addr().String()+"/bank?ssl-mode=REQUIRED")
}

func TestOnlyMigrateCreatesTablesAndItsScriptDoesTheSame(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	c := emptyConsole(t, dsn)
	for _, line := range needASchema {
		c.fails("apply the migrations with saga migrate", strings.Fields(line)...)
	}
	script := c.ok("migrate", "--print").stdout
	db, err := sql.Open("mysql", dsn)
	c.must(err)
	defer func() { c.must(db.Close()) }()
	var tables int
	c.must(db.QueryRowContext(c.ctx, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema=DATABASE()").Scan(&tables))
	wantSame(t, "the number of tables", []int{tables}, 0)

	for statement := range strings.SplitSeq(strings.TrimSpace(script), ";\n") {
		_, err := db.ExecContext(c.ctx, statement)
		c.must(err)
	}
	c.ok("list")
	c.ok("migrate", "--print", "--from", "999").lacks("CREATE")

	fresh := testdb.MySQLDSN(t)
	c.ok("migrate", "--db", fresh, "--json").shows(`{"dialect":"mysql","applied":true}`)
	c.ok("list", "--db", fresh)
}

// hangUp listens on loopback, and closes each connection at once.
func hangUp(t *testing.T) (address string, calls *atomic.Int32) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	calls = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			calls.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), calls
}

func TestNoMessageShowsThePassword(t *testing.T) {
	t.Parallel()
	address, calls := hangUp(t)
	dsn, url := "app:hunter2@tcp("+address+")/bank", "mysql://app:hunter2@"+address+"/bank"
	c := emptyConsole(t, url)
	c.ok("migrate", "--print").shows("ENGINE").lacks("hunter2")
	c.ok("list", "--help").lacks("hunter2")
	if n := calls.Load(); n > 0 {
		t.Errorf("printing the migrations made %d connections", n)
	}
	for _, source := range []string{dsn, url} {
		c.fails(`"bank" at `+address, "list", "--db", source).lacks("hunter2")
		for _, misplaced := range [][]string{{source}, {"list", source}, {"list", "--limit", source}, {"list", "--limit=" + source}, {"list", "-db", source}, {"list", "-db=" + source}} {
			c.fails("saga: ", misplaced...).lacks("hunter2")
		}
	}
	if line := (&app{db: dsn}).commandLine("describe", "a"); line != "saga describe --db YOUR_DSN a" {
		t.Errorf("a hint is %q", line)
	}
}

func TestASourceIsAServerIfItMayHoldAPassword(t *testing.T) {
	for source, server := range map[string]bool{
		"app:pw@tcp(db:3306)/bank": true, "mysql://app@db/bank": true, "app@unix(mysql.sock)/bank": true, "tcp(db)/bank": true,
		"app:pw@db": true, "postgres://app:pw@db/bank": true, "Server=db;Password=pw": true,
		"saga.db": false, "data/saga.db": false, "/srv/a@b/saga.db": false, "./a@b/saga.db": false, `C:\me@home\saga.db`: false,
	} {
		if mysqlSource.MatchString(source) != server {
			t.Errorf("%q: want server = %v", source, server)
		}
	}
}

func TestAWrongCallNamesItsCauseInTextAndInJSON(t *testing.T) {
	c := newConsole(t)
	for line, cause := range map[string]string{
		"lsit":                        "lsit",
		"list extra":                  "unexpected argument",
		"list --stauts stuck":         "unknown flag: --stauts",
		"list --status failed":        "is not a status",
		"list --rollback done":        "is not a rollback's outcome",
		"list --since yesterday":      "is neither a time",
		"list --limit -1":             "--limit",
		"list --cursor 7":             "is not a cursor",
		"list --metadata tenant":      "want KEY=VALUE",
		"list --db=":                  "--db is empty",
		"describe":                    "ID is missing",
		"describe --base64 %":         "is not an id in base64",
		"history a --follow --export": "do not go together",
		"migrate --from 1":            "--from goes with --print",
		"schedule":                    "the action is missing",
		"schedule lsit":               "lsit",
		"completion bsah":             "bsah",
	} {
		args := strings.Fields(line)
		text, data := c.fails(cause, args...), c.fails(cause, append(args, "--json")...)
		var failure wire.Failure
		if err := json.Unmarshal([]byte(data.stderr), &failure); err != nil || failure.Error.Code != wire.CodeInvalid || text.stdout+data.stdout != "" {
			t.Errorf("saga %s --json wrote %q and %q: %v", line, data.stdout, data.stderr, err)
		}
	}
}

func TestEncryptedPayloadsShowOnlyWithTheKeys(t *testing.T) {
	c := newConsole(t)
	secret := bytes.Repeat([]byte{7}, 32)
	encrypt, err := codec.AESGCM(codec.Key{ID: "2027", Secret: secret})
	c.must(err)
	sealed := runtime.WithCodec(codec.Compress(), encrypt)
	c.admin = runtime.NewAdmin(c.store, sealed)
	c.work(sealed)
	c.down.Store(true)
	c.begin("a", "declined", runtime.StatusErrored)

	c.ok("describe", "a").shows("rollback failed", "(hidden)").says("--keys-file").lacks("declined", "closed", "503")
	c.ok("overview").shows("Failed rollbacks in Transfer, at Bank.Debit: 1").lacks("503")
	c.run(1, []string{"history", "a", "--export"}).lacks("declined")
	encoded := base64.StdEncoding.EncodeToString(secret)
	for _, file := range []string{"# ours\ncompress\n2027=" + encoded + "\n", "\ufeff2027=" + encoded + "\r\n"} {
		c.ok("describe", "a", "--keys-file", c.file(file)).shows("the account is closed", "503", `Input "declined"`)
	}
	c.fails("read the keys file", "list", "--keys-file", filepath.Join(t.TempDir(), "hunter2")).lacks("hunter2")
	c.env["SAGA_KEYS"] = "compress," + encoded
	c.fails("SAGA_KEYS: entry 2", "list").lacks(encoded[:20])

	delete(c.env, "SAGA_KEYS")
	c.down.Store(false)
	c.ok("retry-rollback", "a")
	if i := c.await("a", runtime.StatusErrored); i.Rollback.Outcome != runtime.OutcomeComplete {
		t.Errorf("after a retry without the keys, the rollback is %+v", i.Rollback)
	}
	c.fails("codec", "restart", "a")
	c.env["SAGA_KEYS"] = "compress,2027=" + encoded
	c.ok("start", "Transfer", "--id", "b", "--input", `"confidential"`, "--wait").shows(`Output "receipt"`)
	delete(c.env, "SAGA_KEYS")
	c.ok("history", "b").lacks("confidential")
}
