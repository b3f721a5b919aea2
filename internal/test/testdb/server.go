package testdb

import (
	"bytes"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"
)

const programVariable = "SAGA_TEST_MYSQLD"

// Server is a MySQL or MariaDB server on loopback that belongs to one test, which may kill it or change its settings.
type Server struct {
	// MariaDB says which of the two it is.
	MariaDB bool

	tb      testing.TB
	program string
	dir     string
	options []string
	port    int
	process *Process
}

// StartServer starts the program that SAGA_TEST_MYSQLD names, on new data and with these options. The server and its
// data go when the test ends. It skips the test if there is no program.
func StartServer(tb testing.TB, options ...string) *Server {
	tb.Helper()
	s := &Server{tb: tb, program: os.Getenv(programVariable)}
	if s.program == "" {
		tb.Skip("needs a MySQL server of its own: run scripts/test, or set " + programVariable + " to the path of a mysqld")
	}
	version, err := exec.Command(s.program, "--version").Output()
	if err != nil {
		tb.Fatalf("run the program of %s: %v", programVariable, err)
	}
	s.MariaDB, s.dir = bytes.Contains(version, []byte("MariaDB")), tb.TempDir()
	if os.Geteuid() == 0 {
		s.options = append(s.options, "--user=root")
	}
	s.createData()
	// The socket's path is relative to the data, because a whole one could be too long.
	s.options = slices.Concat(s.options, []string{"--bind-address=127.0.0.1", "--socket=socket", "--pid-file=pid"}, options)
	s.launchOnFreePort()
	return s
}

// Copy starts another server on a copy of the data of one that was killed, with these options after the first one's own.
// The copy has another UUID, so it can be the first one's replica.
func (s *Server) Copy(options ...string) *Server {
	s.tb.Helper()
	c := &Server{MariaDB: s.MariaDB, tb: s.tb, program: s.program, dir: s.tb.TempDir(), options: slices.Concat(s.options, options)}
	for _, name := range []string{"socket", "socket.lock"} {
		_ = os.Remove(filepath.Join(s.data(), name)) // a socket cannot be copied, and the server makes both anew
	}
	err := os.CopyFS(c.data(), os.DirFS(s.data()))
	if err == nil {
		err = os.RemoveAll(filepath.Join(c.data(), "auto.cnf"))
	}
	if err != nil {
		s.tb.Fatal(err)
	}
	c.launchOnFreePort()
	return c
}

func (s *Server) data() string { return filepath.Join(s.dir, "data") }

func (s *Server) arguments(more ...string) []string {
	return slices.Concat([]string{"--no-defaults", "--datadir=" + s.data(), "--tmpdir=" + s.dir}, s.options, more)
}

// launchOnFreePort lets the server's own bind be the test of whether a port is free. These are below the ports that the
// system hands out, so none is taken by a client while the server is down.
func (s *Server) launchOnFreePort() {
	s.tb.Helper()
	for try := 1; ; try++ {
		s.port = 20000 + mathrand.N(12000)
		log, ok := s.launch()
		if ok {
			return
		}
		if try == 8 || !strings.Contains(log, "Bind on TCP/IP port") {
			s.tb.Fatalf("%s did not start:\n%s", s.program, log)
		}
	}
}

func (s *Server) createData() {
	s.tb.Helper()
	var cmd *exec.Cmd
	if s.MariaDB {
		// The installer is beside the server, or in the bin beside its sbin.
		cmd = exec.Command(filepath.Join(filepath.Dir(s.program), "..", "bin", "mariadb-install-db"),
			s.arguments("--auth-root-authentication-method=normal", "--skip-test-db")...)
	} else {
		// These make the server quicker to create and to start. Only its creation goes unflushed.
		s.options = append(s.options, "--performance-schema=OFF", "--loose-innodb-redo-log-capacity=16M")
		cmd = exec.Command(s.program,
			s.arguments("--initialize-insecure", "--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--innodb-flush-log-at-trx-commit=0")...)
		s.options = append(s.options, "--mysqlx=OFF")
	}
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := StartProcess(s.tb, cmd).Wait(); err != nil {
		s.tb.Fatalf("%s could not create a data directory: %v\n%s", cmd.Path, err, &log)
	}
}

// launch starts the server, and returns its log when it is ready or has failed.
func (s *Server) launch() (log string, ok bool) {
	s.tb.Helper()
	file, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		s.tb.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // only the server writes to it
	cmd := exec.Command(s.program, s.arguments(fmt.Sprint("--port=", s.port))...)
	cmd.Stdout, cmd.Stderr = file, file
	s.process = StartProcess(s.tb, cmd)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		failed := s.process.Ended() || time.Now().After(deadline)
		text, _ := os.ReadFile(file.Name())
		if failed || bytes.Contains(text, []byte("ready for connections")) {
			return string(text), !failed
		}
	}
}

// Kill sends the server SIGKILL and waits until it has ended.
func (s *Server) Kill() { s.process.Kill() }

// Discard kills the server and deletes its data, without waiting for the test to end.
func (s *Server) Discard() {
	s.Kill()
	_ = os.RemoveAll(s.data()) // the end of the test reports what cannot be deleted
}

// Restart starts a server that was killed, on the same data and port, and returns when it has recovered.
func (s *Server) Restart() {
	s.tb.Helper()
	if log, ok := s.launch(); !ok {
		s.tb.Fatalf("%s did not start again:\n%s", s.program, log)
	}
}

// DSN returns the DSN of the server's administrator, with no database.
func (s *Server) DSN() string { return fmt.Sprintf("root@tcp(127.0.0.1:%d)/", s.port) }

// Database returns the administrator's DSN for a new, empty database, which lasts as long as the server.
func (s *Server) Database(tb testing.TB) string {
	tb.Helper()
	name := newDatabaseName()
	if err := run(s.DSN(), "CREATE DATABASE "+name); err != nil {
		tb.Fatal(err)
	}
	return s.DSN() + name
}

// User returns dsn, which Database gave, for a new user that has only these privileges, and only on that database.
func (s *Server) User(tb testing.TB, dsn, privileges string) string {
	tb.Helper()
	cfg, err := driver.ParseDSN(dsn)
	if err != nil {
		tb.Fatal(err)
	}
	cfg.User, cfg.Passwd = "app"+rand.Text(), rand.Text()
	for _, statement := range []string{
		fmt.Sprintf("CREATE USER %s@localhost IDENTIFIED BY '%s'", cfg.User, cfg.Passwd),
		fmt.Sprintf("GRANT %s ON %s.* TO %s@localhost", privileges, cfg.DBName, cfg.User),
	} {
		if err := run(s.DSN(), statement); err != nil {
			tb.Fatal(err)
		}
	}
	return cfg.FormatDSN()
}
