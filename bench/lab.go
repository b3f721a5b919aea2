package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/sagagen/saga/bench/internal/server"
	"github.com/sagagen/saga/bench/internal/trial"
)

// source is the module's folder, which scripts/bench passes on.
var source = os.Getenv("SAGA_BENCH_SOURCE")

// lab holds what a case measures with.
type lab struct {
	options
	servers map[serverKind]server.Server
	peers   string // the peers command, once it is built
}

// open gets ready for the chosen systems, and prints the hardware and versions.
func (l *lab) open(ctx context.Context) error {
	printMachine(ctx)
	l.servers = map[serverKind]server.Server{}
	for _, s := range l.systems {
		if s.module != "" {
			if err := l.preparePeer(ctx, s.module); err != nil {
				return err
			}
		}
		if l.servers[s.server] != nil {
			continue
		}
		started, err := l.start(ctx, s.server)
		if err != nil {
			return err
		}
		l.servers[s.server] = started
		text, err := started.Describe(ctx)
		if err != nil {
			return err
		}
		fmt.Println("-", text)
	}
	syscall.Sync() // or what was built and installed would be written out during a measurement
	return nil
}

func (l *lab) start(ctx context.Context, kind serverKind) (server.Server, error) {
	switch {
	case kind == onPostgres:
		return server.StartPostgres(ctx)
	case kind == onTemporal:
		return server.InstallTemporal(ctx)
	case l.dsn != "":
		return server.UseMySQL(ctx, l.dsn)
	}
	return server.StartMySQL(ctx, l.mysqld)
}

// preparePeer builds the peers command if need be, and prints the version of module that is in it.
func (l *lab) preparePeer(ctx context.Context, module string) error {
	if l.peers == "" {
		if source == "" {
			return errors.New("the other engines are built from source: run this with scripts/bench")
		}
		cache, err := server.Cache()
		if err != nil {
			return err
		}
		l.peers = filepath.Join(cache, "bench", "peers")
		progress("building the other engines")
		build := exec.CommandContext(ctx, "go", "build", "-C", source, "-mod=mod", "-o", l.peers, "./peers")
		build.Stderr = os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("building the other engines: %w", err)
		}
	}
	info, err := buildinfo.ReadFile(l.peers)
	if err != nil {
		return err
	}
	for _, dep := range info.Deps {
		if dep.Path == module {
			fmt.Println("-", dep.Path, dep.Version)
		}
	}
	return nil
}

func (l *lab) close() {
	for _, s := range l.servers {
		s.Close()
	}
}

// inFresh runs a role in a new process, on a new database, and returns its answer.
func inFresh[T any](ctx context.Context, s server.Server, program, role string, spec trial.Spec) (answer T, err error) {
	db, err := s.Fresh(ctx)
	if err != nil {
		return answer, err
	}
	defer db.Drop()
	spec.Address, spec.ServerPID = db.Address, db.PID
	return trial.Run[T](ctx, program, role, spec)
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
