package server

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// temporalServer starts a dev server for each database, since one server has one file.
type temporalServer struct{ program string }

// InstallTemporal returns Temporal's dev server. It stores in a SQLite file that is synced at each commit, so it is not
// Temporal as it runs in production, on MySQL, PostgreSQL or Cassandra.
func InstallTemporal(ctx context.Context) (Server, error) {
	prefix, err := install(ctx, "temporal", "temporalio-cli", "temporal")
	return temporalServer{filepath.Join(prefix, "bin", "temporal")}, err
}

func (s temporalServer) Fresh(ctx context.Context) (Database, error) {
	port, err := freePort()
	if err != nil {
		return Database{}, err
	}
	p, err := newProcess(syscall.SIGKILL)
	if err != nil {
		return Database{}, err
	}
	cmd := exec.Command(s.program, "server", "start-dev", "--headless", "--ip=127.0.0.1", "--port="+port,
		"--disable-config-env", "--disable-config-file", "--log-level=error",
		"--db-filename="+filepath.Join(p.dir, "temporal.db"),
		"--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL",
		"--dynamic-config-value=frontend.enableServerVersionCheck=false",
		"--dynamic-config-value=system.enableActivityEagerExecution=true",
		"--dynamic-config-value=system.enableEagerWorkflowStart=true",
		// One worker needs one partition, and its tasks are then never forwarded.
		"--dynamic-config-value=matching.numTaskqueueReadPartitions=1",
		"--dynamic-config-value=matching.numTaskqueueWritePartitions=1")
	cmd.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	address := net.JoinHostPort("127.0.0.1", port)
	err = p.start(ctx, cmd, func(ctx context.Context) error {
		return run(exec.CommandContext(ctx, s.program, "operator", "namespace", "describe", "--namespace=default",
			"--address="+address, "--disable-config-env", "--disable-config-file"))
	})
	if err != nil {
		p.stop()
		return Database{}, err
	}
	return Database{address, address, cmd.Process.Pid, p.stop}, nil
}

func (s temporalServer) Describe(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, s.program, "--version").Output()
	return strings.TrimSpace(string(out)) + ", dev server on a SQLite file, journal_mode=WAL, synchronous=FULL", err
}

func (temporalServer) Close() {}
