package server

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// postgresServer is managed with psql, so that only the command that measures DBOS needs a PostgreSQL driver.
type postgresServer struct {
	*process
	psql, port string
}

// StartPostgres starts PostgreSQL with its defaults, under which each commit syncs the log. Only its sizes are raised,
// to match MySQL's.
func StartPostgres(ctx context.Context) (_ Server, err error) {
	p, err := newProcess(syscall.SIGQUIT)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.stop()
		}
	}()
	const pkg = "postgresql=18"
	var prefix string
	var account *syscall.Credential
	if os.Geteuid() != 0 {
		prefix, err = install(ctx, "postgres18", pkg, "postgres")
	} else if account, err = giveToNobody(p.dir); err == nil {
		// PostgreSQL refuses root, no other user can reach root's cache folder, and an installation cannot be moved.
		// So root installs it beside the data each time, from the packages that conda has kept.
		prefix, err = installAt(ctx, filepath.Join(p.dir, "programs"), pkg, "postgres")
	}
	if err != nil {
		return nil, err
	}
	s := &postgresServer{process: p, psql: filepath.Join(prefix, "bin", "psql")}
	as := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	data := filepath.Join(p.dir, "data")
	initdb := exec.CommandContext(ctx, filepath.Join(prefix, "bin", "initdb"),
		"--pgdata="+data, "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
	if err := run(as(initdb)); err != nil {
		return nil, err
	}
	if s.port, err = freePort(); err != nil {
		return nil, err
	}
	postgres := exec.Command(filepath.Join(prefix, "bin", "postgres"), "-D", data,
		"--listen_addresses=127.0.0.1", "--port="+s.port, "--unix_socket_directories=",
		"--shared_buffers=1GB", "--max_wal_size=1GB", "--max_connections=1000",
		// Statements are counted only in a database that asks for it, so the others do not pay for that.
		"--shared_preload_libraries=pg_stat_statements", "--pg_stat_statements.track=none", "--compute_query_id=off")
	return s, p.start(ctx, as(postgres), func(ctx context.Context) error { return run(s.command(ctx, "SELECT 1")) })
}

func giveToNobody(dir string) (*syscall.Credential, error) {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL does not run as root: %w", err)
	}
	uid, _ := strconv.Atoi(nobody.Uid) // on Linux they are numbers
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}

func (s *postgresServer) endpoint() string { return "127.0.0.1:" + s.port }

func (s *postgresServer) url(database string) string {
	return "postgres://postgres@" + s.endpoint() + "/" + database + "?sslmode=disable"
}

func (s *postgresServer) command(ctx context.Context, statement string) *exec.Cmd {
	return exec.CommandContext(ctx, s.psql, "--no-psqlrc", "--tuples-only", "--no-align", "--command="+statement, s.url("postgres"))
}

func (s *postgresServer) Fresh(ctx context.Context) (Database, error) {
	name := databaseName()
	drop := func() { warn(run(s.command(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"))) }
	return Database{s.url(name), s.endpoint(), s.cmd.Process.Pid, drop}, run(s.command(ctx, "CREATE DATABASE "+name))
}

func (s *postgresServer) Describe(ctx context.Context) (string, error) {
	out, err := s.command(ctx, `SELECT format('PostgreSQL %s, fsync=%s, synchronous_commit=%s, shared_buffers=%s',
		current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit'),
		current_setting('shared_buffers'))`).Output()
	return strings.TrimSpace(string(out)), err
}

func (s *postgresServer) Close() { s.stop() }
