// Package trial runs one measurement in a process of its own, so that no system inherits another's heap, goroutines or
// connections. Parent and child talk in JSON, over the child's standard input and output.
package trial

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Self is the running program, even if its file has been rebuilt since it started.
const Self = "/proc/self/exe"

const roleVariable = "SAGA_BENCH_ROLE"

// Spec is what a child is told first.
type Spec struct {
	Address   string // of a database or a server, in the form that the system takes
	ServerPID int    // 0 if unknown
	Clients   int
	Instances int           // for a case that has a fixed number of them
	Events    int           // for each instance
	Rate      int           // of arrivals, in a second
	Delay     time.Duration // that is added to each round trip to Address
	Warmup    time.Duration
	Duration  time.Duration
	Profile   string // the start of the names of CPU profiles, or empty for none
}

// Peer is the other end: a child's parent, or a parent's child.
type Peer struct {
	in  *json.Decoder
	out *json.Encoder
	raw stream
}

type stream struct {
	io.Reader
	io.WriteCloser
}

func newPeer(r io.Reader, w io.WriteCloser) Peer {
	return Peer{json.NewDecoder(r), json.NewEncoder(w), stream{r, w}}
}

// Stream hands the connection over to another protocol. Send and Receive must not be called afterwards.
func (p Peer) Stream() io.ReadWriteCloser {
	return stream{io.MultiReader(p.in.Buffered(), p.raw), p.raw}
}

// Send writes one message.
func (p Peer) Send(v any) error { return p.out.Encode(v) }

// Receive reads one message.
func (p Peer) Receive(v any) error {
	if err := p.in.Decode(v); err != nil {
		return fmt.Errorf("the other process gave no answer: %w", err)
	}
	return nil
}

// Role is what a child does.
type Role func(ctx context.Context, spec Spec, parent Peer) error

// Serve returns at once if this process is not a child. Otherwise it plays the role that it was given, and exits.
func Serve(roles map[string]Role) {
	name := os.Getenv(roleVariable)
	if name == "" {
		return
	}
	parent := newPeer(os.Stdin, os.Stdout)
	os.Stdout = os.Stderr // whatever a library prints must not pass for a message
	var spec Spec
	err := fmt.Errorf("%s names no role of this program", roleVariable)
	if role, ok := roles[name]; ok {
		if err = parent.Receive(&spec); err == nil {
			err = role(context.Background(), spec, parent)
		}
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %s: %v\n", name, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Main is Serve for a program that is only ever a child.
func Main(roles map[string]Role) {
	Serve(roles)
	log.Fatal("this program is started by scripts/bench")
}

// ErrorLogger is for engines that would otherwise log their progress.
var ErrorLogger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

// Child is a running child process.
type Child struct {
	Peer
	cmd *exec.Cmd
}

// Start starts program in a role. The child is killed when ctx ends or this process dies.
func Start(ctx context.Context, program, role string, spec Spec) (*Child, error) {
	cmd := exec.CommandContext(ctx, program)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &Child{newPeer(out, in), cmd}
	if err := c.Send(spec); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

// Wait waits for the child to exit.
func (c *Child) Wait() error { return c.cmd.Wait() }

// Kill sends SIGKILL and waits for the child to be gone. It does nothing to one that has been waited for.
func (c *Child) Kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

// Run starts a child, and returns its one answer.
func Run[T any](ctx context.Context, program, role string, spec Spec) (answer T, err error) {
	c, err := Start(ctx, program, role, spec)
	if err != nil {
		return answer, err
	}
	defer c.Kill()
	if err = c.Receive(&answer); err != nil {
		return answer, fmt.Errorf("%s: %w", role, err)
	}
	return answer, nil
}
