package mysql

import (
	"embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/sagagen/saga/internal/storage/sqlstore"
)

// MySQL commits each DDL statement by itself. So every statement in these files must be safe to repeat, also at the
// same time as another process runs it. No lock is then needed, and a process that dies or freezes holds up no other.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

var migrations = sqlstore.LoadMigrations(migrationFiles)

// MigrationScript returns the SQL that brings a database up to date from a version of the schema, for an administrator
// to review and apply. A database with no saga tables has version 0; otherwise it is the highest in saga_schema.
func MigrationScript(version int) string { return migrations.Script(version) }

func migrate(s sqlstore.Session, allowed, autocommit bool) error {
	err := upgrade(s, allowed)
	if !autocommit {
		if failure := s.Undo(plainCommit); err == nil {
			err = failure
		}
	}
	return err
}

func upgrade(s sqlstore.Session, allowed bool) error {
	version, err := schemaVersion(s)
	if err != nil {
		return err
	}
	statements, err := migrations.Pending(version, allowed)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if err := s.Exec(statement); err != nil {
			if code(err) == codeCommandDenied {
				err = fmt.Errorf("%w; have an administrator apply mysql.MigrationScript(%d)", err, version)
			}
			return fmt.Errorf("migrate the schema from version %d to %d: %w", version, len(migrations), err)
		}
	}
	return nil
}

// schemaVersion refuses a database in which another program has a table of a name that a migration will need.
func schemaVersion(s sqlstore.Session) (version int, err error) {
	err = s.Get(sqlstore.VersionQuery, &version)
	if code(err) == codeNoSuchTable {
		var taken string
		if taken, err = anyTable(s); err != nil || taken == "" {
			return 0, err
		}
		// Another process may have begun to migrate since the first look. It creates saga_schema first.
		if err = s.Get(sqlstore.VersionQuery, &version); code(err) == codeNoSuchTable {
			return 0, foreignTable(taken)
		}
	}
	if code(err) == codeNoSuchColumn {
		return 0, foreignTable("saga_schema")
	}
	if err != nil {
		return 0, err
	}
	// A migration that stopped halfway has left tables too. Those have its columns.
	for _, t := range tablesAfter(version) {
		switch err := s.Exec("SELECT " + strings.Join(t.columns, ",") + " FROM " + t.name + " LIMIT 0"); {
		case code(err) == codeNoSuchColumn:
			return 0, foreignTable(t.name)
		case err != nil && code(err) == 0:
			return 0, err
		}
	}
	return version, nil
}

// anyTable returns a table that exists and has the name of one of the schema's, or "".
func anyTable(s sqlstore.Session) (name string, err error) {
	var names []string
	for _, t := range tablesAfter(0) {
		names = append(names, t.name)
	}
	err = s.Get("SELECT table_name FROM information_schema.tables WHERE table_schema=DATABASE() AND table_name IN ('"+
		strings.Join(names, "','")+"') LIMIT 1", &name)
	return name, err
}

func foreignTable(name string) error {
	return fmt.Errorf("it has a table %s that saga did not create; use another database", name)
}

type table struct {
	name    string
	columns []string
}

var (
	tableDefinition  = regexp.MustCompile(`(?ms)^CREATE TABLE IF NOT EXISTS (\w+) \((.*?)^\)`)
	columnDefinition = regexp.MustCompile(`(?m)^ +([a-z]\w*) `) // the other lines begin with a keyword, in capitals
)

// tablesAfter reads from the migrations which tables they add to a version of the schema.
func tablesAfter(version int) (tables []table) {
	for _, definition := range tableDefinition.FindAllStringSubmatch(migrations.Script(version), -1) {
		t := table{name: definition[1]}
		for _, column := range columnDefinition.FindAllStringSubmatch(definition[2], -1) {
			t.columns = append(t.columns, column[1])
		}
		tables = append(tables, t)
	}
	return tables
}
