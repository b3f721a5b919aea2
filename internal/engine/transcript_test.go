package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

var rewrite = flag.Bool("rewrite", false, "replace the answers in testdata with those that the engine gives now")

// epoch is when every run starts. Transcripts give times as durations since then.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	runKey    = "KEY"
	parentKey = "PARENT"
	grace     = 30 * time.Second
)

// TestTranscripts gives the commands in each file to a machine, and compares the answers. testdata/README.md has the format.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
			got := play(t, path, want)
			if *rewrite {
				if err := os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			if !slices.Equal(got, want) {
				i := 0
				for i < min(len(got), len(want))-1 && got[i] == want[i] {
					i++
				}
				t.Errorf("%s:%d:\n got: %s\nwant: %s\nRun with -rewrite, and read the diff.", path, i+1, got[i], want[i])
			}
		})
	}
}

// play returns the lines of a transcript with fresh answers.
func play(t *testing.T, path string, lines []string) []string {
	p := &player{driver: driver{out: &printer{}}}
	defer p.close()
	for i, line := range lines {
		if strings.HasPrefix(line, answerIndent) {
			continue
		}
		p.out.lines = append(p.out.lines, line)
		text, isCommand := strings.CutPrefix(line, "> ")
		if !isCommand {
			continue
		}
		if c := parseCommand(text); c.verb == "workflow" {
			p.workflow = newWorkflow(c, lines[i+1:])
		} else if err := p.do(c); err != nil {
			t.Fatalf("%s:%d: %v", path, i+1, err)
		}
	}
	return p.out.lines
}

// command is a line of a transcript or of a workflow in it: a verb, plain words, and options of the form name=value.
type command struct {
	verb    string
	words   []string
	options map[string]string
}

func parseCommand(text string) command {
	fields := strings.Fields(text)
	c := command{verb: fields[0], options: map[string]string{}}
	for _, field := range fields[1:] {
		if name, value, isOption := strings.Cut(field, "="); isOption {
			c.options[name] = value
		} else {
			c.words = append(c.words, field)
		}
	}
	return c
}

func (c command) has(word string) bool { return slices.Contains(c.words, word) }

// text returns the words from the given one on.
func (c command) text(from int) string { return strings.Join(c.words[from:], " ") }

func (c command) number(option string) int {
	if c.options[option] == "" {
		return 0
	}
	return must(strconv.Atoi(c.options[option]))
}

func (c command) duration(option string) time.Duration {
	if c.options[option] == "" {
		return 0
	}
	return must(time.ParseDuration(c.options[option]))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// player turns commands into calls of the driver.
type player struct {
	driver
	workflow *engine.Workflow
	// version is the worker's, and hasPeers says that there are others.
	version  string
	hasPeers bool
}

func (p *player) config() engine.Config {
	return engine.Config{
		ID: "order", Workflow: p.workflow, Version: p.version, Refers: p.hasPeers, Grace: grace, Watchdog: noWatchdog{}, Logger: slog.New(slog.DiscardHandler),
	}
}

func (p *player) do(c command) (err error) {
	switch c.verb {
	case "start":
		err = p.start(c)
	case "reload":
		if p.nextRun != nil {
			p.stored, p.nextRun = p.nextRun, nil
			clear(p.unrecorded)
		}
		p.isWorkerBusy = c.has("busy")
		err = p.load(p.config(), c.has("after-crash"), c.has("limited"))
	case "pass":
		p.now, p.inboxLag = p.now.Add(must(time.ParseDuration(c.words[0]))), c.duration("inbox-lag")
	case "meanwhile":
		p.now = p.now.Add(must(time.ParseDuration(c.words[0])))
		return nil
	case "succeed", "fail", "time-out", "unfit", "checkpoint":
		err = p.report(c)
	case "worker":
		p.version, p.hasPeers = c.options["version"], c.has("among-others")
		return nil
	case "concede":
		p.machine.Concede()
	case "report":
		err = p.reportFromQueue(c)
	case "keep-failing":
		p.keepFailing(c.words[0], c.number("until"))
		return nil
	case "message":
		err = p.send(c)
	case "next-receipt":
		p.receipt = engine.Receipt{Status: engine.DeliveryStatus(slices.Index(receiptNames, c.words[0]))}
		if p.receipt.Status == engine.Refused {
			p.receipt.Refusal = errors.New(c.text(1))
		}
		return nil
	case "withhold-deliveries":
		p.withholdsDeliveries = true
		return nil
	case "admit":
		p.admit()
	case "reserve":
		p.reserve(epoch.Add(c.duration("at")))
	case "verify":
		p.out.line("verify", fmt.Sprint(engine.Verify(p.config(), p.stored)))
		return nil
	default:
		err = fmt.Errorf("there is no command %q", c.verb)
	}
	if err == nil {
		p.advance()
	}
	return err
}

func (p *player) start(c command) error {
	start := history.Event{Kind: history.WorkflowStarted, Time: epoch, Name: "Order", Key: runKey, N: 1}
	if c.has("as-child") {
		start.Instance, start.Link, start.Op = "parent", parentKey, 1
	}
	if delay := c.duration("delay"); delay > 0 {
		start.Due = epoch.Add(delay)
	}
	p.now, p.stored, p.nextRun, p.launched = epoch, []history.Event{start}, nil, map[string]engine.AttemptID{}
	p.losses, p.began, p.unrecorded = 0, map[engine.AttemptID]time.Time{}, map[int]history.Event{}
	p.offered = map[string]history.OfferID{}
	return p.load(p.config(), false, c.has("limited"))
}

// report tells the machine what has become of an attempt.
func (p *player) report(c command) error {
	id, ok := p.launched[c.words[0]]
	if !ok {
		return fmt.Errorf("no attempt of %s has started", c.words[0])
	}
	var result engine.AttemptResult
	switch c.verb {
	case "time-out":
		p.timedOut(id, c.has("silent"))
		return nil
	case "checkpoint":
		return p.checkpoint(id, engine.Checkpoint{Value: textValue(c.text(1))})
	case "succeed":
		result.Output = textValue(c.text(1))
	case "unfit":
		result.Unfit = errors.New(c.text(1))
	case "fail":
		result.Err, result.Final = history.Errorf("%s", c.text(1)), c.options["retry"] == "never"
		if c.options["retry-after"] != "" {
			result.RetryAfter, result.Exact = c.duration("retry-after"), true
		}
	}
	p.returned(id, result)
	return nil
}

// reportFromQueue sends the instance a report about an offer.
func (p *player) reportFromQueue(c command) error {
	id, ok := p.offered[c.words[0]]
	if !ok {
		return fmt.Errorf("no attempt of %s has been offered", c.words[0])
	}
	r := history.Report{OfferID: id, Outcome: history.OfferOutcome(c.words[1]), Elapsed: c.duration("after")}
	if text := c.options["error"]; text != "" {
		r.Err = history.Errorf("%s", text)
	} else if r.Outcome == history.Returned || c.text(2) != "" {
		r.Value = textValue(c.text(2))
	}
	msg := r.Message()
	msg.Time = p.now
	p.receive(msg)
	return nil
}

// send puts a message in the inbox.
func (p *player) send(c command) error {
	msg := history.Event{Time: p.now, Op: c.number("op"), N: c.number("round"), Name: c.options["name"], Call: c.options["call"]}
	msg.Version, msg.Key = c.options["version"], c.options["request"]
	if err := msg.Kind.UnmarshalText([]byte(c.words[0])); err != nil {
		return err
	}
	if c.options["sent"] != "" {
		msg.Time = epoch.Add(c.duration("sent"))
	}
	if order := (history.Order{By: c.options["by"], Pace: c.duration("pace")}); order != (history.Order{}) {
		msg.Order = &order
	}
	if name := c.options["flag"]; name != "" {
		msg.Flags = 1 << slices.Index(flagNames, name)
	}
	switch c.options["from"] {
	case "parent":
		msg.Link, msg.Op = parentKey, 1
	case "child":
		msg.Link = runKey
	}
	if msg.Kind == history.EventReceived || msg.Kind == history.ChildCompleted {
		msg.SetValue(textValue(c.text(1)))
	} else if c.text(1) != "" {
		msg.Err = history.Errorf("%s", c.text(1))
	}
	p.receive(msg)
	return nil
}

// store prints an event, and appends it to the history.
func (d *driver) store(verb string, e history.Event) {
	d.stored = append(d.stored, e)
	d.out.event(verb, e, d.stored)
}

// launch prints an attempt, and remembers it for the command that will report on it.
func (d *driver) launch(a engine.Attempt) {
	d.launched[a.Handler], d.launched[fmt.Sprintf("%s#%d", a.Handler, a.Number)] = a.AttemptID, a.AttemptID
	d.began[a.AttemptID] = d.now
	d.out.attempt(a)
}

// textValue returns text as a JSON string, or null if it is empty.
func textValue(text string) payload.Value {
	if text == "" {
		return payload.Value{JSON: []byte("null")}
	}
	return payload.Value{JSON: []byte(strconv.Quote(text))}
}

type noWatchdog struct{}

func (noWatchdog) Arm() <-chan time.Time { return nil }
func (noWatchdog) Disarm()               {}
