package upgrade

import (
	"database/sql"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/test/testdb"
)

// patience is how long anything may take before the test fails.
const patience = 2 * time.Minute

// A cluster is the processes that share one database and one ledger.
type cluster struct {
	*testing.T
	release, source string
	ledger          *ledger
	ledgerURL       string
	db              *sql.DB
	transfers       []transfer
}

func newCluster(t *testing.T, release, source string) *cluster {
	c := &cluster{T: t, release: release, source: source}
	c.ledger = &ledger{T: t, arrivals: map[step]int{}, declines: map[step]bool{}, holds: map[step]bool{}}
	server := httptest.NewServer(c.ledger)
	t.Cleanup(server.Close)
	c.ledgerURL = server.URL

	var err error
	if filepath.IsAbs(source) {
		c.db, err = sql.Open("sqlite", source+"?_pragma=busy_timeout(60000)")
	} else {
		c.db, err = sql.Open("mysql", source)
	}
	must(t, err)
	t.Cleanup(func() { must(t, c.db.Close()) })
	return c
}

// A process is a running program of either side.
type process struct {
	*testdb.Process
	t        *testing.T
	name     string
	logPath  string
	requests *json.Encoder
	replies  *json.Decoder
}

// old starts a program of the release, and today one of today's code, which migrates the database.
func (c *cluster) old(name string) *process { return c.open("old "+name, c.release, c.source) }

func (c *cluster) today(name string) *process {
	program, err := os.Executable()
	must(c.T, err)
	return c.open("new "+name, program, c.source)
}

func (c *cluster) open(name, program, source string) *process {
	c.Helper()
	p, opening := c.launch(name, program, source)
	if opening.Err != "" {
		c.Fatalf("the %s could not open the store: %s", name, opening.Err)
	}
	return p
}

func (c *cluster) launch(name, program, source string) (p *process, opening reply) {
	p = &process{t: c.T, name: name, logPath: filepath.Join(c.TempDir(), "log")}
	log, err := os.Create(p.logPath)
	must(c.T, err)
	c.Cleanup(func() {
		if must(c.T, log.Close()); c.Failed() {
			c.Logf("the log of the %s:\n%s", name, p.log())
		}
	})
	// A pipe that exec makes would be closed when the process ends, perhaps before its last reply is read.
	replies, stdout, err := os.Pipe()
	must(c.T, err)
	c.Cleanup(func() { must(c.T, replies.Close()) })

	cmd := exec.Command(program)
	cmd.Env = append(os.Environ(), sourceVariable+"="+source, ledgerVariable+"="+c.ledgerURL)
	cmd.Stdout, cmd.Stderr = stdout, log
	requests, err := cmd.StdinPipe()
	must(c.T, err)
	p.Process, p.requests, p.replies = testdb.StartProcess(c.T, cmd), json.NewEncoder(requests), json.NewDecoder(replies)
	must(c.T, stdout.Close())
	return p, p.awaitReply("open the store")
}

func (p *process) log() string {
	text, err := os.ReadFile(p.logPath)
	must(p.t, err)
	return string(text)
}

// hasGivenUpOn reports whether the process has logged that it needs an upgrade to go on with a transfer or with its child.
func (p *process) hasGivenUpOn(t transfer) bool {
	for line := range strings.Lines(p.log()) {
		isNamed := strings.Contains(line, `"`+t.id+`"`) || strings.Contains(line, `"`+t.childID()+`"`)
		if isNamed && strings.Contains(line, askForUpgrade) {
			return true
		}
	}
	return false
}

func (p *process) awaitReply(to any) (r reply) {
	p.t.Helper()
	defer time.AfterFunc(patience, p.Kill).Stop()
	if err := p.replies.Decode(&r); err != nil {
		p.t.Fatalf("the %s has died, or has not answered %v in time: %v", p.name, to, err)
	}
	return r
}

func (p *process) ask(r request) reply {
	p.t.Helper()
	must(p.t, p.requests.Encode(r))
	return p.awaitReply(r)
}

// do is ask for a request that must succeed.
func (p *process) do(r request) string {
	p.t.Helper()
	answer := p.ask(r)
	if answer.Err != "" {
		p.t.Fatalf("the %s failed at %v: %s", p.name, r, answer.Err)
	}
	return answer.Value
}

func (p *process) work() *process {
	p.do(request{Verb: "work"})
	return p
}

// row is what the test reads of an instance by itself, so as to depend on neither side.
type row struct {
	status            string
	owner, epoch, seq int64
	appends           int64 // how many the history has
}

func (r row) isBehind() bool { return r.seq < r.appends }

// row returns the zero value for an instance that does not exist.
func (c *cluster) row(id string) (r row) {
	const query = "SELECT status,owner,epoch,seq,(SELECT MAX(h.seq)+1 FROM saga_history h WHERE h.id=i.id) FROM saga_instances i WHERE id=?"
	err := c.db.QueryRow(query, []byte(id)).Scan(&r.status, &r.owner, &r.epoch, &r.seq, &r.appends)
	if !errors.Is(err, sql.ErrNoRows) {
		must(c.T, err)
	}
	return r
}

func (c *cluster) await(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatal("waited in vain for " + what)
		}
	}
}

func (c *cluster) awaitStatus(id, status string) {
	c.Helper()
	c.await(id+" to be "+status, func() bool { return c.row(id).status == status })
}
