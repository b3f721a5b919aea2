package compat

import (
	"bytes"
	"database/sql"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// The tests whose names begin with TestRecord leave instances in new databases. With -record, this file stores those.

var record = flag.Bool("record", false, "write the current format's data; it is refused once that format is released")

// write is the only function that changes testdata, and it takes no format.
func write(t *testing.T, name string, data []byte) {
	path := current.path(name)
	switch {
	case released[current.path()] != "":
		t.Fatalf("%s is released, so its data cannot be recorded again", current)
	case !filepath.IsLocal(name):
		t.Fatalf("%s is outside the folder of %s", name, current)
	case os.Getenv("SAGA_TEST_MYSQL_DSN") == "":
		t.Fatal("without MySQL only half of the data would be recorded; use scripts/test")
	}
	for _, folder := range machineFolders(t) {
		if bytes.Contains(data, []byte(folder)) || bytes.Contains(data, hex.AppendEncode(nil, []byte(folder))) {
			t.Fatalf("%s would hold the path %s", path, folder)
		}
	}
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)))
}

// machineFolders returns the paths that would tell who has recorded the data, and where.
func machineFolders(t *testing.T) []string {
	repository, err := filepath.Abs("../..")
	home, noHome := os.UserHomeDir()
	must(t, errors.Join(err, noHome))
	return []string{repository + "/", home + "/", filepath.Dir(t.TempDir())}
}

// definitionsFolder returns an empty folder. A run stores its definition's folder, so a recording gets one that any machine could have.
func definitionsFolder(t *testing.T) string {
	if !*record {
		return t.TempDir()
	}
	folder, err := os.MkdirTemp("/tmp", "definitions")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(folder)) })
	return folder
}

// save stores a database, if -record is given.
func save(t *testing.T, source, name string) {
	if !*record {
		return
	}
	db := openSQL(t, source)
	if stored := column[format](t, db, "SELECT MAX(version) FROM saga_schema")[0]; stored != current {
		t.Fatalf("today's code writes %s, which needs a folder of its own, and an entry in formats", stored)
	}
	hideHosts(t, db)
	if !isSQLite(source) {
		write(t, name+".mysql.sql", dumpMySQL(t, db))
		return
	}
	compact := testdb.SQLitePath(t)
	_, err := db.ExecContext(t.Context(), "VACUUM INTO ?", compact)
	must(t, err)
	data, err := os.ReadFile(compact)
	must(t, err)
	write(t, name+".sqlite", data)
}

// hideHosts replaces the name of this machine in the leases that lost workers have left.
func hideHosts(t *testing.T, db *sql.DB) {
	host := regexp.MustCompile(`"host":"[^"]*"`)
	for _, info := range column[[]byte](t, db, "SELECT info FROM saga_workers") {
		_, err := db.ExecContext(t.Context(), "UPDATE saga_workers SET info = ? WHERE info = ?", host.ReplaceAll(info, []byte(`"host":"example"`)), info)
		must(t, err)
	}
}

// saveHistories exports instances to a folder, if -record is given. An export is the same from any store, so only SQLite's are kept.
func saveHistories(t *testing.T, source, folder string, ids []string) {
	if !*record || !isSQLite(source) {
		return
	}
	admin := runtime.NewAdmin(testdb.Open(t, source), withCodecs(t))
	for _, id := range ids {
		exported, err := admin.Export(t.Context(), id)
		must(t, err)
		write(t, filepath.Join(folder, id+".json"), append(exported, '\n'))
	}
}

func dumpMySQL(t *testing.T, db *sql.DB) (dump []byte) {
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
