// Package fill makes a large database quickly, by copying the rows of a few real instances under new ids. It finds the
// tables and their columns in information_schema, and knows only that an instance's rows have its id in a VARBINARY
// column called id.
package fill

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sagagen/saga/bench/internal/workload"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

const (
	chunk = 5000                // copies in one statement
	past  = 30 * 24 * time.Hour // what the copies' ids are spread over
)

// Copies adds n instances to the database. The ith is a copy of templates[i%len(templates)]. progress hears how many
// there are so far.
func Copies(ctx context.Context, dsn string, templates []string, n int, progress func(int)) error {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	// Without the right to do this, the fill is only slower.
	_, _ = conn.ExecContext(ctx, "SET SESSION sql_log_bin = 0")
	const create = "CREATE TEMPORARY TABLE copies (id VARBINARY(255) PRIMARY KEY, template VARBINARY(255) NOT NULL)"
	if _, err := conn.ExecContext(ctx, create); err != nil {
		return err
	}
	tables, err := findTables(ctx, conn)
	if err != nil {
		return err
	}
	latest := map[string]string{} // a template's last copy
	oldest := time.Now().Add(-past)
	for done := 0; done < n; progress(done) {
		var pairs []any
		for end := min(done+chunk, n); done < end; done++ {
			id, template := workload.NewID(oldest.Add(past/time.Duration(n)*time.Duration(done))), templates[done%len(templates)]
			pairs, latest[template] = append(pairs, id, template), id
		}
		if err := copyChunk(ctx, conn, tables, pairs); err != nil {
			return err
		}
	}
	for table := range tables {
		if _, err := conn.ExecContext(ctx, "ANALYZE TABLE "+table); err != nil {
			return err
		}
	}
	return check(ctx, dsn, latest)
}

// findTables returns the columns of each table that holds instances' rows. All names are quoted.
func findTables(ctx context.Context, conn *sql.Conn) (map[string][]string, error) {
	rows, err := conn.QueryContext(ctx, `
		SELECT c.table_name, c.column_name
		FROM information_schema.columns c JOIN information_schema.columns i ON i.table_name = c.table_name
		WHERE c.table_schema = DATABASE() AND i.table_schema = DATABASE() AND LEFT(c.table_name, 5) = 'saga_'
		  AND i.column_name = 'id' AND i.data_type = 'varbinary' AND COALESCE(c.generation_expression, '') = ''
		ORDER BY c.table_name, c.ordinal_position`)
	if err != nil {
		return nil, err
	}
	tables := map[string][]string{}
	for rows.Next() {
		var name, column string
		if err := rows.Scan(&name, &column); err != nil {
			return nil, errors.Join(err, rows.Close())
		}
		tables[quote(name)] = append(tables[quote(name)], quote(column))
	}
	return tables, rows.Err()
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// copyChunk makes a copy for each pair of a new id and a template's id.
func copyChunk(ctx context.Context, conn *sql.Conn, tables map[string][]string, pairs []any) error {
	if _, err := conn.ExecContext(ctx, "TRUNCATE copies"); err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, "INSERT INTO copies VALUES (?,?)"+strings.Repeat(",(?,?)", len(pairs)/2-1), pairs...); err != nil {
		return err
	}
	for table, columns := range tables {
		into := strings.Join(columns, ",")
		from := strings.Replace("t."+strings.Join(columns, ",t."), "t.`id`", "c.id", 1)
		statement := fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT %[3]s FROM copies c STRAIGHT_JOIN %[1]s t ON t.id = c.template", table, into, from)
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("copying rows of %s: %w", table, err)
		}
	}
	return nil
}

// check makes sure that saga takes each copy for an instance like its template.
func check(ctx context.Context, dsn string, copies map[string]string) error {
	st, err := mysql.Open(ctx, dsn)
	if err != nil {
		return err
	}
	defer func() { _ = st.Close() }()
	client := runtime.NewClient(st)
	summary := func(id string) (string, error) {
		instance, err := client.Describe(ctx, id)
		if err != nil {
			return "", err
		}
		events, err := client.History(ctx, id)
		return fmt.Sprintf("%s with %d history events", instance.Status, len(events)), err
	}
	for template, id := range copies {
		want, err := summary(template)
		if err != nil {
			return err
		}
		got, err := summary(id)
		if err != nil {
			return fmt.Errorf("reading a copy: %w", err)
		}
		if got != want {
			return fmt.Errorf("the copy %s is %s, but its template is %s", id, got, want)
		}
	}
	return nil
}
