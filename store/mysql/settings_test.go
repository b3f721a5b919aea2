package mysql_test

import (
	"database/sql"
	"log/slog"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/storagetest"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
)

// hostileServer is what an administrator may have put in my.cnf. A loose option is one that only some servers have.
var hostileServer = []string{
	"--sql-mode=ANSI,NO_BACKSLASH_ESCAPES", "--autocommit=0", "--completion-type=CHAIN", "--transaction-isolation=READ-UNCOMMITTED",
	"--character-set-server=latin1", "--collation-server=latin1_swedish_ci", "--init-connect=SET NAMES latin1",
	"--max-allowed-packet=16384", "--max-prepared-stmt-count=0", "--default-time-zone=-11:30", "--default-storage-engine=MyISAM",
	"--log-bin=binlog", "--binlog-format=MIXED", "--sync-binlog=1", "--innodb-rollback-on-timeout=ON",
	"--loose-sql-require-primary-key=ON", "--loose-innodb-force-primary-key=ON", "--loose-innodb-snapshot-isolation=ON",
}

const noDDL = "SELECT,INSERT,UPDATE,DELETE"

// ways are the two ways to open a store. The pool has two connections, and must end as it began.
var ways = map[string]func(*testing.T, string) (*store.Store, *sql.DB){
	"Open": func(t *testing.T, dsn string) (*store.Store, *sql.DB) { return testdb.Open(t, dsn), pool(t, dsn) },
	"PoolOfTwo": func(t *testing.T, dsn string) (*store.Store, *sql.DB) {
		db := watchedPool(t, dsn)
		st, err := mysql.New(t.Context(), db)
		must(t, err)
		t.Cleanup(func() { must(t, st.Close()) })
		return st, db
	},
}

// The subtests share a server, and the last ones change its settings, so they run in turn.
func TestServerWideSettings(t *testing.T) {
	t.Parallel()
	server := testdb.StartServer(t, hostileServer...)
	admin := pool(t, server.DSN())

	for name, connect := range ways {
		t.Run(name, func(t *testing.T) {
			dsn := server.Database(t)
			connect(t, server.User(t, dsn, "ALL")) // migrates
			app := server.User(t, dsn, noDDL)
			const settings = "SELECT CONCAT_WS(' ',@@autocommit+0,@@character_set_client,@@max_allowed_packet,@@sql_mode LIKE '%ANSI,NO_BACKSLASH%')"
			if got := value[string](t, pool(t, app), settings); got != "0 latin1 16384 1" {
				t.Fatalf("the server's settings did not reach a session: %s", got)
			}
			t.Run("SagasRunAndRollBack", func(t *testing.T) {
				st, db := connect(t, app)
				runSagas(t, st, db)
			})
			conform(t, pool(t, with(dsn, "autocommit=1")), func(t *testing.T) *storagetest.Fixture {
				st, _ := connect(t, app)
				return fixture(t, st)
			})
		})
	}

	t.Run("UserWithNoDDLRightsIsToldWhatIsMissing", func(t *testing.T) {
		refused(t, server.User(t, server.Database(t), noDDL), nil, "migrate the schema from version 0", "CREATE command denied", "MigrationScript")
	})

	dsn := server.Database(t)
	t.Run("PartsStoredUnderALargerPacketLimitCanBeRead", func(t *testing.T) {
		exec(t, admin, "SET GLOBAL max_allowed_packet=16777216")
		w := storagetest.Creation("a")
		w.Data = storagetest.Noise(600 << 10)
		open(t, dsn).Write(w, storage.Applied)
		exec(t, admin, "SET GLOBAL max_allowed_packet=16384")
		open(t, dsn).History("a", w.Data)
	})

	t.Run("WarningNamesTheSettingsThatAreNotDurable", func(t *testing.T) {
		for settings, want := range map[string]string{
			"innodb_flush_log_at_trx_commit=1,GLOBAL sync_binlog=1":   "",
			"innodb_flush_log_at_trx_commit=2,GLOBAL sync_binlog=1":   `" innodb_flush_log_at_trx_commit=2` + "\n",
			"innodb_flush_log_at_trx_commit=1,GLOBAL sync_binlog=100": `" sync_binlog=100` + "\n",
		} {
			exec(t, admin, "SET GLOBAL "+settings)
			var log strings.Builder
			st, err := mysql.Open(t.Context(), dsn, mysql.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
			must(t, err)
			must(t, st.Close())
			if got := log.String(); !strings.HasSuffix(got, want) || (got == "") != (want == "") {
				t.Errorf("with %s: logged %q, want it to end in %q", settings, got, want)
			}
		}
	})

	t.Run("ServerThatCannotWorkIsRefused", func(t *testing.T) {
		exec(t, admin, "SET GLOBAL max_allowed_packet=8192")
		refused(t, dsn, nil, "max_allowed_packet")
		exec(t, admin, "SET GLOBAL binlog_format='STATEMENT'")
		refused(t, dsn, nil, "binlog_format")
	})
}

func TestSagasRunAndRollBackUnderAnyDSN(t *testing.T) {
	t.Parallel()
	for way, connect := range ways {
		for _, name := range []string{"Hostile", "Unusual"} {
			t.Run(way+name, func(t *testing.T) {
				t.Parallel()
				dsn := testdb.MySQLDSN(t)
				if name == "Hostile" {
					dsn = with(dsn, hostile, serializable(t, dsn))
				} else {
					dsn = with(dsn, "compress=true&rejectReadOnly=true&maxAllowedPacket=0&multiStatements=true&collation=gbk_chinese_ci",
						"sql_mode=%27"+rareModes(t, dsn)+"%27")
				}
				st, db := connect(t, dsn)
				runSagas(t, st, db)
			})
		}
	}
}

// rareModes returns the SQL modes that change the most about how this server reads a statement.
func rareModes(t *testing.T, dsn string) string {
	modes := "TRADITIONAL,HIGH_NOT_PRECEDENCE,NO_UNSIGNED_SUBTRACTION,PAD_CHAR_TO_FULL_LENGTH,ONLY_FULL_GROUP_BY"
	if strings.Contains(value[string](t, pool(t, dsn), "SELECT VERSION()"), "MariaDB") {
		modes += ",ORACLE,EMPTY_STRING_IS_NULL"
	}
	return modes
}
