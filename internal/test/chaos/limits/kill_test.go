//go:build linux

package limits

import (
	"flag"
	"math/rand/v2"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

var minKills = flag.Int("chaos.faults", 9, "the least number of kills on each store")

// patience is how long it takes to be sure that something will never happen.
const patience = 90 * time.Second

// cluster is three worker processes and their witness.
type cluster struct {
	*testing.T
	witness     *witness
	client      runtime.Client
	admin       *runtime.Admin
	environment []string
	log         *os.File
	workers     [3]*testdb.Process
	started     map[string]int // by line
}

func newCluster(t *testing.T, source string) *cluster {
	st := testdb.Open(t, source)
	c := &cluster{T: t, witness: newWitness(t), client: runtime.NewClient(st), admin: runtime.NewAdmin(st), started: map[string]int{}}
	server := rpc.NewServer()
	c.must(server.RegisterName("witness", c.witness))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.ServeConn(conn)
		}
	}()
	c.environment = append(os.Environ(), "GORACE=halt_on_error=1", sourceVariable+"="+source, witnessVariable+"="+listener.Addr().String())
	c.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	c.must(err)
	t.Cleanup(func() {
		_, _ = listener.Close(), c.log.Close()
		if text, _ := os.ReadFile(c.log.Name()); t.Failed() {
			t.Logf("the workers' log ends:\n%s", text[max(0, len(text)-4096):])
		}
	})
	for i := range c.workers {
		c.launch(i)
	}
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) launch(place int) {
	program, err := os.Executable()
	c.must(err)
	cmd := exec.Command(program)
	cmd.Env, cmd.Stdout, cmd.Stderr = c.environment, c.log, c.log
	c.workers[place] = testdb.StartProcess(c.T, cmd)
}

// await polls, since other processes give no signal. It calls done with the witness's lock held.
func (c *cluster) await(what string, done func() bool) {
	c.Helper()
	for ok, deadline := false, time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		for _, w := range c.workers {
			if w.Ended() {
				c.Fatalf("a worker ended by itself: %v", w.Wait())
			}
		}
		if c.witness.with(func() { ok = done() }); ok {
			return
		}
		if time.Now().After(deadline) {
			c.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// fill starts jobs until each line has several times what it can run.
func (c *cluster) fill() {
	for line, limit := range caps {
		var left int
		for c.witness.with(func() { left = c.witness.left[line] }); c.started[line]-left < 6*limit; {
			c.started[line]++
			var err error
			if j := (Job{line, c.started[line], rand.N(3) == 0}); line == "" {
				_, err = NewSharedClient(c.client).Start(c.Context(), j)
			} else {
				_, err = NewOrderedClient(c.client).Start(c.Context(), j, runtime.WithConcurrencyKey(line))
			}
			c.must(err)
		}
	}
}

// kill replaces a worker, and reports whether a job was inside on it.
func (c *cluster) kill(place int) (held bool) {
	c.workers[place].Kill()
	c.witness.with(func() {
		for _, process := range c.witness.at {
			held = held || process == c.workers[place].Pid
		}
	})
	c.launch(place)
	return held
}

// storm kills workers at any moment, and every other time in the few milliseconds in which they fire the schedule.
func (c *cluster) storm() (kills, holders int) {
	for ; kills < *minKills || holders < 2; kills++ {
		var before int
		c.witness.with(func() { before = len(c.witness.gone) })
		c.fill()
		c.await("a job to leave", func() bool { return len(c.witness.gone) > before })
		pause := rand.N(200 * time.Millisecond)
		if kills%2 == 1 {
			pause = time.Until(time.Now().Truncate(time.Second).Add(time.Second + rand.N(15*time.Millisecond)))
		}
		time.Sleep(pause)
		if c.fill(); c.kill(rand.N(len(c.workers))) {
			holders++
		}
	}
	return kills, holders
}

// outage leaves no worker for long enough that firings are missed.
func (c *cluster) outage() {
	c.fill()
	for _, w := range c.workers {
		w.Kill()
	}
	time.Sleep(3 * time.Second)
	for i := range c.workers {
		c.launch(i)
	}
}

func (c *cluster) awaitEmptyLines() {
	c.await("every job to leave", func() bool {
		for line, n := range c.started {
			if c.witness.left[line] < n {
				return false
			}
		}
		return true
	})
}

// fillEverySlot shows that none has leaked. The jobs stay inside for a second more, in which one too many could enter.
func (c *cluster) fillEverySlot() {
	door := make(chan struct{})
	defer close(door)
	c.witness.with(func() { c.witness.door = door })
	c.fill()
	c.await("every slot to be taken", func() bool {
		for line, limit := range caps {
			if c.witness.inside(line) < limit {
				return false
			}
		}
		return true
	})
	c.awaitFirings(time.Now().Unix()+1, time.Now().Unix()+1)
}

func (c *cluster) awaitFirings(first, last int64) {
	c.await("an instance for each firing", func() bool {
		for second := first; second <= last; second++ {
			if c.witness.fired[second] == "" {
				return false
			}
		}
		return true
	})
}

func TestCapsHoldAndEachFiringStartsOneInstanceUnderKills(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		t.Parallel()
		c := newCluster(t, source)
		var schedules []runtime.ScheduleInfo
		c.await("the schedule", func() bool {
			var err error
			schedules, err = c.admin.Schedules(t.Context())
			return err == nil && len(schedules) == 1
		})
		kills, holders := c.storm()
		c.outage()
		c.awaitEmptyLines()
		c.fillEverySlot()
		c.awaitEmptyLines()
		c.awaitFirings(schedules[0].Next[0].Unix(), time.Now().Unix())
		c.witness.with(func() {
			t.Logf("%d kills and an outage, %d of a worker with a job inside; %d jobs, %d of which took the last of several slots; %d firings",
				kills, holders, len(c.witness.gone), c.witness.full, len(c.witness.fired))
		})
	})
}
