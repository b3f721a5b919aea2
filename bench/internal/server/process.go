// Package server installs and starts throwaway servers, on loopback and fully durable, and hands out empty databases.
// Their data is under TMPDIR, which should therefore be on the disk that is to be measured.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Server hands out databases.
type Server interface {
	// Fresh returns a database that nothing has used.
	Fresh(ctx context.Context) (Database, error)
	// Describe gives the server's version, and the settings that decide its durability and speed.
	Describe(ctx context.Context) (string, error)
	// Close stops the server and removes its data, unless it is somebody else's.
	Close()
}

// Database is where one measurement stores its sagas.
type Database struct {
	Address  string
	Endpoint string // the server's host and port, as they stand in Address; empty if it is not reached by TCP
	PID      int    // of its server; 0 if unknown
	Drop     func()
}

// process is a server's process and folder.
type process struct {
	dir    string
	cmd    *exec.Cmd
	quit   syscall.Signal // ends it and its children at once: the data is not worth an orderly shutdown
	exited chan struct{}
}

func newProcess(quit syscall.Signal) (*process, error) {
	dir, err := os.MkdirTemp("", "saga-bench-")
	return &process{dir: dir, quit: quit, exited: make(chan struct{})}, err
}

// start starts cmd, and returns when ready succeeds.
func (p *process) start(ctx context.Context, cmd *exec.Cmd, ready func(context.Context) error) error {
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, p.quit
	err = cmd.Start()
	_ = log.Close() // the server has its own descriptor
	if err != nil {
		return err
	}
	p.cmd = cmd
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		select {
		case <-time.After(100 * time.Millisecond):
			if err = ready(ctx); err == nil {
				return nil
			}
			continue
		case <-ctx.Done():
			err = errors.Join(ctx.Err(), err)
		case <-p.exited:
			err = errors.New(cmd.ProcessState.String())
		}
		out, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(cmd.Path), err, out[max(0, len(out)-2000):])
	}
}

func (p *process) stop() {
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(p.quit)
		<-p.exited
	}
	warn(os.RemoveAll(p.dir))
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}

// warn reports a failure to clean up, which spoils no measurement.
func warn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench: cleaning up:", err)
	}
}
