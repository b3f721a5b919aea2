package server

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

type mysqlServer struct {
	cfg *mysql.Config
	db  *sql.DB
	pid int
	own *process // nil for somebody else's server
}

// StartMySQL starts MySQL 8 with its defaults, under which each commit syncs the redo log and the binary log. Only its
// sizes are raised, to match PostgreSQL's. extra options come last, and so prevail.
func StartMySQL(ctx context.Context, extra []string) (_ Server, err error) {
	prefix, err := install(ctx, "mysql8", "mysql-server=8", "mysqld")
	if err != nil {
		return nil, err
	}
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	p, err := newProcess(syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.stop()
		}
	}()
	mysqld := filepath.Join(prefix, "bin", "mysqld")
	options := []string{
		"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(p.dir, "data"), "--tmpdir=" + p.dir,
		"--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=1G", "--max-connections=1000",
	}
	if err := run(exec.CommandContext(ctx, mysqld, append(options, "--initialize-insecure")...)); err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	s, err := connectMySQL("root@tcp(127.0.0.1:" + port + ")/")
	if err != nil {
		return nil, err
	}
	listen := []string{"--bind-address=127.0.0.1", "--port=" + port, "--socket=" + filepath.Join(p.dir, "socket"), "--mysqlx=OFF"}
	if err := p.start(ctx, exec.Command(mysqld, slices.Concat(options, listen, extra)...), s.db.PingContext); err != nil {
		return nil, err
	}
	s.own, s.pid = p, p.cmd.Process.Pid
	return s, nil
}

// UseMySQL uses a server that is already running. It creates and drops databases named saga_bench_…, and changes
// nothing else. The server's CPU time is known only if it is on this machine, and includes its other work.
func UseMySQL(ctx context.Context, dsn string) (Server, error) {
	s, err := connectMySQL(dsn)
	if err != nil {
		return nil, err
	}
	var host, pidFile string
	if err := s.db.QueryRowContext(ctx, "SELECT @@hostname, @@pid_file").Scan(&host, &pidFile); err != nil {
		s.Close()
		return nil, fmt.Errorf("MySQL at %s: %w", s.cfg.Addr, err)
	}
	if here, _ := os.Hostname(); here == host {
		text, _ := os.ReadFile(pidFile)
		s.pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	return s, nil
}

func connectMySQL(dsn string) (*mysqlServer, error) {
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("mysql", dsn)
	return &mysqlServer{cfg: cfg, db: db}, err
}

func databaseName() string { return "saga_bench_" + strings.ToLower(rand.Text()[:10]) }

func (s *mysqlServer) Fresh(ctx context.Context) (Database, error) {
	cfg := s.cfg.Clone()
	cfg.DBName = databaseName()
	if _, err := s.db.ExecContext(ctx, "CREATE DATABASE "+cfg.DBName); err != nil {
		return Database{}, err
	}
	var endpoint string
	if cfg.Net == "tcp" {
		endpoint = cfg.Addr
	}
	return Database{cfg.FormatDSN(), endpoint, s.pid, func() {
		_, err := s.db.Exec("DROP DATABASE " + cfg.DBName)
		warn(err)
	}}, nil
}

func (s *mysqlServer) Describe(ctx context.Context) (text string, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT CONCAT('MySQL ', @@version,
		', innodb_flush_log_at_trx_commit=', @@innodb_flush_log_at_trx_commit, ', log_bin=', @@log_bin,
		', sync_binlog=', @@sync_binlog, ', buffer pool ', @@innodb_buffer_pool_size >> 20, ' MiB')`).Scan(&text)
	return text, err
}

func (s *mysqlServer) Close() {
	warn(s.db.Close())
	if s.own != nil {
		s.own.stop()
	}
}
