package mysql

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/sagagen/saga/internal/storage/sqlstore"
)

const (
	// maxStatement is as much as is sent at once to any server. More would save no time worth having.
	maxStatement = 1 << 20
	// packetOverhead is more than the protocol adds to a statement.
	packetOverhead = 64
)

// server is a server's profile, and the settings that matter as one session sees them.
type server struct {
	profile      profile
	database     sql.NullString
	maxPacket    int
	autocommit   bool
	isolation    string
	timeouts     timeouts
	flushLog     int
	binlog       bool
	syncBinlog   int64
	binlogFormat string
}

// inspect asks the server what it is and how it is set up. It fails if the store cannot work there.
func inspect(session sqlstore.Session) (*server, error) {
	var version string
	if err := session.Get("SELECT VERSION() LIMIT 1", &version); err != nil {
		return nil, err
	}
	p, err := profileOf(version)
	if err != nil {
		return nil, err
	}
	s := server{profile: p}
	err = session.Get("SELECT DATABASE(),@@max_allowed_packet,@@session.autocommit+0,@@session."+p.isolation+","+timeoutVariables+
		",@@innodb_flush_log_at_trx_commit,@@log_bin+0,@@sync_binlog,@@binlog_format LIMIT 1",
		&s.database, &s.maxPacket, &s.autocommit, &s.isolation, &s.timeouts.wait, &s.timeouts.read, &s.timeouts.write,
		&s.flushLog, &s.binlog, &s.syncBinlog, &s.binlogFormat)
	switch {
	case err != nil:
		return nil, err
	case !s.database.Valid:
		return nil, errNoDatabase
	case s.binlog && s.binlogFormat == "STATEMENT":
		return nil, errors.New("binlog_format is STATEMENT, under which InnoDB refuses READ COMMITTED writes; set it to ROW or MIXED")
	}
	return &s, nil
}

// warn logs the settings under which a crash can lose a commit.
func (s *server) warn(ctx context.Context, logger *slog.Logger) {
	var settings []any
	if s.flushLog != 1 && s.flushLog != 3 { // 3 is MariaDB's, and flushes more often still
		settings = append(settings, "innodb_flush_log_at_trx_commit", s.flushLog)
	}
	if s.binlog && s.syncBinlog != 1 {
		settings = append(settings, "sync_binlog", s.syncBinlog)
	}
	if settings != nil {
		logger.WarnContext(ctx, "saga: the MySQL server is not durable: a crash can lose the record of steps that ran, "+
			"and their rollbacks with it; set these variables to 1", settings...)
	}
}

func (s *server) maxStatement() int { return min(maxStatement, s.maxPacket-packetOverhead) }

// probeDriver finds out, by trying, what a pool does not tell about its DSN: how long a statement the driver will send,
// up to size, and whether it will send several at once.
func probeDriver(s sqlstore.Session, size int) (longest int, pipelined bool, err error) {
	for ; size >= sqlstore.MinStatement; size /= 2 {
		if err = s.Exec("DO" + strings.Repeat(" ", size-3) + "0"); !errors.Is(err, mysql.ErrPktTooLarge) {
			break
		}
	}
	if err != nil && !errors.Is(err, mysql.ErrPktTooLarge) {
		return 0, false, err
	}
	if err = s.Exec("DO 0;DO 0"); code(err) == codeSyntax {
		return size, false, nil
	}
	return size, true, err
}

// runningStatements implements sqlstore.Network.Running. Any user may list its own sessions. Servers and proxies differ
// in the list's columns, so they are found by name.
func runningStatements(ctx context.Context, db *sqlx.DB) (statements []string, err error) {
	rows, err := db.QueryxContext(ctx, "SHOW PROCESSLIST")
	if err != nil {
		return nil, err
	}
	defer rows.Close() //nolint:errcheck // Err reports what went wrong with the rows
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var info, state sql.NullString
	fields := slices.Repeat([]any{new(sql.NullString)}, len(columns))
	for i, name := range columns {
		switch strings.ToLower(name) {
		case "info":
			fields[i] = &info
		case "state":
			fields[i] = &state
		}
	}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return nil, err
		}
		// In these states, MySQL's and MariaDB's, the server has its answer and is itself waiting for the network.
		if state.String != "Sending to client" && state.String != "Writing to net" {
			statements = append(statements, info.String)
		}
	}
	return statements, rows.Err()
}
