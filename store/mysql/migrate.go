package mysql

import (
	"embed"
	"fmt"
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

// schemaVersion refuses a database in which another program has tables of the same names.
func schemaVersion(s sqlstore.Session) (version int, err error) {
	if err := s.Get(sqlstore.VersionQuery, &version); code(err) != codeNoSuchTable {
		return version, err
	}
	var taken string
	err = s.Get("SELECT table_name FROM information_schema.tables WHERE table_schema=DATABASE() AND table_name IN ('"+
		strings.Join(migrations.Tables(), "','")+"') LIMIT 1", &taken)
	if err != nil || taken == "" {
		return 0, err
	}
	// Another process may have begun to migrate since the first look. It creates saga_schema first.
	if err := s.Get(sqlstore.VersionQuery, &version); code(err) != codeNoSuchTable {
		return version, err
	}
	return 0, fmt.Errorf("it has a table %s that saga did not create; use another database", taken)
}
