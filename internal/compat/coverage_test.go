package compat

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/test/testdb"
)

// absent says why the current format's databases have no example of something.
var absent = map[string]string{
	"flag Typed": "only format 1 wrote it",
}

// Whoever adds a table, or a kind, a field or a flag of events, must add a situation that stores it.
func TestCurrentFormatHasAnExampleOfAllThatCanBeStored(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(current.path("*.sqlite"))
	if must(t, err); len(files) == 0 {
		t.Fatalf("%s has no databases", current.path())
	}
	found := examples{}
	for _, file := range files {
		name, source := strings.TrimSuffix(filepath.Base(file), ".sqlite"), testdb.SQLitePath(t)
		dump, err := os.ReadFile(current.path(name + ".mysql.sql"))
		must(t, err)
		current.restore(t, source, name)
		testdb.Open(t, source) // it adds any tables that the format lacks
		db := openSQL(t, source)
		for _, table := range column[string](t, db, "SELECT name FROM sqlite_schema WHERE type = 'table'") {
			found.note("SQLite table "+table, column[int](t, db, "SELECT COUNT(*) FROM "+table)[0] > 0)
			found.note("MySQL table "+table, bytes.Contains(dump, []byte("INSERT INTO "+table+" ")))
		}
		for _, table := range []string{"saga_history", "saga_inbox", "saga_retries"} {
			found.noteEvents(t, decode(t, column[[]byte](t, db, "SELECT data FROM "+table)))
		}
	}
	for name, hasExample := range found {
		switch isExcused := absent[name] != ""; {
		case !hasExample && !isExcused:
			t.Errorf("no database in %s has an example of the %s", current.path(), name)
		case hasExample && isExcused:
			t.Errorf("the %s has an example, so remove it from absent", name)
		}
	}
}

// examples says of each thing that can be stored whether it has been seen.
type examples map[string]bool

func (x examples) note(name string, isSeen bool) { x[name] = x[name] || isSeen }

func (x examples) noteEvents(t *testing.T, events []history.Event) {
	for kind := range history.Kind(math.MaxUint8) {
		if name := kind.String(); !strings.HasPrefix(name, "kind_") {
			x.note("kind "+name, false)
		}
	}
	flags := flagNames(t)
	for _, e := range events {
		x.note("kind "+e.Kind.String(), true)
		x.noteFields("field Event", reflect.ValueOf(e))
		for bit, name := range flags {
			x.note("flag "+name, e.Flags.Has(1<<bit))
		}
	}
}

// noteFields also looks into the fields that have one of package history's own structs, except for errors.
func (x examples) noteFields(name string, v reflect.Value) {
	x.note(name, !v.IsZero())
	switch value := v.Interface().(type) {
	case *history.Order:
		if value != nil {
			x.noteFields(name, v.Elem())
		}
	case history.Event, history.Policy, history.Acceptance, history.Order:
		for field, value := range v.Fields() {
			x.noteFields(name+"."+field.Name, value)
		}
	}
}

// flagNames returns the flags in the order of their bits. Only the source says how many there are.
func flagNames(t *testing.T) (names []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "../history/event.go", nil, parser.SkipObjectResolution)
	must(t, err)
	for _, declaration := range file.Decls {
		if block, ok := declaration.(*ast.GenDecl); ok && block.Tok == token.CONST {
			for _, spec := range block.Specs {
				names = append(names, spec.(*ast.ValueSpec).Names[0].Name)
			}
			if names[0] == "StillRunning" {
				return names
			}
			names = nil
		}
	}
	t.Fatal("the flags are no longer declared in event.go")
	return nil
}

// decode returns the events of stored appends or messages.
func decode(t *testing.T, appends [][]byte) (events []history.Event) {
	t.Helper()
	var known []history.Codec
	for _, c := range codecs(t) {
		known = append(known, c)
	}
	for _, data := range appends {
		var err error
		events, err = history.Decode(events, data, known)
		must(t, err)
	}
	return events
}
