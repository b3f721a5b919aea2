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

var errNoSource = errors.New("this case builds programs from source: run it with scripts/bench")

// lab holds what a case measures with.
type lab struct {
	options
	servers  map[serverKind]server.Server
	programs map[peer]string
}

// open gets ready for the chosen systems, and prints the hardware and versions.
func (l *lab) open(ctx context.Context) error {
	printMachine(ctx)
	l.servers, l.programs = map[serverKind]server.Server{}, map[peer]string{{}: trial.Self}
	for _, s := range l.systems {
		if err := l.buildPeer(ctx, s.peer); err != nil {
			return err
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

// buildPeer builds a peer's command unless that has been done, and prints the version of its engine.
func (l *lab) buildPeer(ctx context.Context, p peer) error {
	if l.programs[p] != "" {
		return nil
	}
	if source == "" {
		return errNoSource
	}
	cache, err := server.Cache()
	if err != nil {
		return err
	}
	program := filepath.Join(cache, "bench", p.folder)
	progress("building peers/%s", p.folder)
	build := exec.CommandContext(ctx, "go", "build", "-C", source, "-mod=mod", "-o", program, "./peers/"+p.folder)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building peers/%s: %w", p.folder, err)
	}
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return err
	}
	for _, dep := range info.Deps {
		if dep.Path == p.module {
			fmt.Println("-", dep.Path, dep.Version)
		}
	}
	l.programs[p] = program
	return nil
}

func (l *lab) serverOf(s system) server.Server { return l.servers[s.server] }
func (l *lab) programOf(s system) string       { return l.programs[s.peer] }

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
