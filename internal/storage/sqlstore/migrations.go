package sqlstore

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Migrations are the scripts that build a schema. The one at index n takes it from version n to version n+1, and
// records that in saga_schema as its last statement. A semicolon at the end of a line ends a statement.
type Migrations []string

// ErrNeedsMigration is wrapped by the error for a schema that is missing or too old, where migrating is not allowed.
var ErrNeedsMigration = errors.New("apply the migrations")

// VersionQuery reads a schema's version.
const VersionQuery = "SELECT COALESCE(MAX(version),0) FROM saga_schema LIMIT 1"

// LoadMigrations reads the embedded files migrations/0001_….sql and so on. It panics if they are misnumbered.
func LoadMigrations(files fs.FS) Migrations {
	names, _ := fs.Glob(files, "migrations/*.sql") // the pattern is well formed
	m := make(Migrations, len(names))
	for i, name := range names {
		script, err := fs.ReadFile(files, name)
		if err != nil || !strings.HasPrefix(name, fmt.Sprintf("migrations/%04d_", i+1)) {
			panic(fmt.Sprintf("saga: %s is not a readable migration number %d", name, i+1))
		}
		m[i] = strings.ReplaceAll(string(script), "\r\n", "\n")
	}
	return m
}

// Script returns the migrations that follow a version.
func (m Migrations) Script(version int) string {
	return strings.Join(m[min(max(version, 0), len(m)):], "\n")
}

// Pending returns the statements that bring a schema of this version up to date. It is an error if the schema is newer
// than the migrations, or if there are such statements and migrate is false.
func (m Migrations) Pending(version int, migrate bool) ([]string, error) {
	switch {
	case version > len(m):
		return nil, fmt.Errorf("its schema is version %d, and this program knows only up to version %d; upgrade the program", version, len(m))
	case version == 0 && !migrate:
		return nil, fmt.Errorf("it has no saga schema, and this program needs version %d; %w", len(m), ErrNeedsMigration)
	case version < len(m) && !migrate:
		return nil, fmt.Errorf("its schema is version %d, and this program needs version %d; %w", version, len(m), ErrNeedsMigration)
	}
	var statements []string
	for statement := range strings.SplitSeq(m.Script(version), ";\n") {
		if statement = strings.TrimSpace(statement); statement != "" {
			statements = append(statements, statement)
		}
	}
	return statements, nil
}
