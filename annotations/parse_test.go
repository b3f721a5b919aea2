package annotations

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/history"
)

const day = 24 * time.Hour

var validDirectives = map[string]Directive{
	"//saga:step": &Step{Policy: Policy{5, time.Second, Exponential, time.Hour, 0.1, 10 * time.Minute, 0, 0}},
	"//saga:step name=pay/v2 aliases=a,b retries=0 delay=0s backoff=linear max-delay=1.5d jitter=1 timeout=1h30m": &Step{
		Name: "pay/v2", Aliases: []string{"a", "b"}, Policy: Policy{0, 0, Linear, 36 * time.Hour, 1, 90 * time.Minute, 0, 0},
	},
	"//saga:step delay=2d12h retries=unlimited": &Step{Policy: Policy{Unlimited, 60 * time.Hour, Exponential, 60 * time.Hour, 0.1, 10 * time.Minute, 0, 0}},
	"//saga:step\tretries = 2\u00a0aliases=a, b ,c  // retries=9\r": &Step{
		Aliases: []string{"a", "b", "c"}, Policy: Policy{2, time.Second, Exponential, time.Hour, 0.1, 10 * time.Minute, 0, 0},
	},
	"//saga:rollback=Refund": &Rollback{Method: "Refund", Policy: Policy{35, time.Second, Exponential, time.Hour, 0.1, 10 * time.Minute, 0, 0}},
	"//saga:rollback = Desk.Revoke name=undo backoff=constant": &Rollback{
		Type: "Desk", Method: "Revoke", Name: "undo", Policy: Policy{35, time.Second, Constant, time.Hour, 0.1, 10 * time.Minute, 0, 0},
	},
	"//saga:steps prefix=Till": &Steps{Prefix: "Till"},
	"//saga:workflow":          &Workflow{},
	"//saga:workflow rollback-order=sequential on-rollback-failure=stop": &Workflow{},
	"//saga:workflow name=n aliases=o prefix=P timeout=7d events=A,pkg.B rollback-order=parallel on-rollback-failure=continue": &Workflow{
		Name: "n", Aliases: []string{"o"}, Prefix: "P", Timeout: 7 * day, Events: []string{"A", "pkg.B"},
		ParallelRollback: true, ContinueOnRollbackFailure: true,
	},
	"//saga:workflow concurrency=1 rate=10/s":    &Workflow{Concurrency: 1, Rate: Rate{10, time.Second}},
	"//saga:workflow rate=1/m":                   &Workflow{Rate: Rate{1, time.Minute}},
	"//saga:workflow rate=2147483647/h":          &Workflow{Rate: Rate{2147483647, time.Hour}},
	"//saga:event name=n prefix=P timeout=500ms": &Event{Name: "n", Prefix: "P", Timeout: 500 * time.Millisecond},

	"//saga:step heartbeat=30s deadline=2d": &Step{Policy: Policy{5, time.Second, Exponential, time.Hour, 0.1, 10 * time.Minute, 30 * time.Second, 2 * day}},
	"//saga:rollback=Refund heartbeat=1h timeout=2h deadline=1m": &Rollback{
		Method: "Refund", Policy: Policy{35, time.Second, Exponential, time.Hour, 0.1, 2 * time.Hour, time.Hour, time.Minute},
	},
	"//saga:event reply=Cart validate=Check key=Payment":     &Event{Reply: "Cart", Validate: "Check", Key: "Payment"},
	"//saga:event reply=map[string][]*pb.Item":               &Event{Reply: "map[string][]*pb.Item"},
	"//saga:event reply=Pair[int, struct{}]":                 &Event{Reply: "Pair[int,struct{}]"},
	"//saga:workflow state=*pb.Cart reuse=ended":             &Workflow{State: "*pb.Cart", Reuse: ReuseEnded},
	"//saga:workflow key=Account concurrency=1 reuse=failed": &Workflow{Key: "Account", Concurrency: 1, Reuse: ReuseFailed},

	"//saga:steps queue=pci/eu-1 prefix=Till": &Steps{Prefix: "Till", Queue: "pci/eu-1"},
	"//saga:workflow versions=pinned":         &Workflow{Pinned: true},
	"//saga:workflow versions=any":            &Workflow{},
}

func TestParseResolvesOptionsAndDefaults(t *testing.T) {
	for comment, want := range validDirectives {
		if got, problems := Parse(comment); problems != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", comment, got, problems, want)
		}
	}
}

// A queue that the generator accepted and the runtime refused would be found only when a worker starts.
func TestEveryQueueThatParsesIsOneThatTheRuntimeAccepts(t *testing.T) {
	names := []string{longName[:MaxNameLength], longName, "a\xff"}
	for r := range rune(0x3100) {
		names = append(names, "a"+string(r)+"b")
	}
	accepted := 0
	for _, name := range names {
		if d, problems := Parse("//saga:steps queue=" + name); problems == nil {
			accepted++
			if err := history.CheckLabel("the queue", d.(*Steps).Queue); err != nil {
				t.Errorf("queue=%q parses, but %v", name, err)
			}
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d names parse", accepted)
	}
}

// mistakes gives, for a comment, the text at the problem's offset and a part of its message.
var mistakes = map[string][2]string{
	"//saga:":                                  {"//", "names no directive"},
	"//saga:Step":                              {"//", "did you mean step?"},
	"//saga:stepretries=1":                     {"//", "unknown directive"},
	"//saga: workflow":                         {"//", "no space may follow"},
	"//saga:steps=Till":                        {"steps", "as in //saga:steps prefix=Name"},
	"//saga:rollback":                          {"//", "names no method"},
	"//saga:rollback= retries=1":               {"//", "names no method"},
	"//saga:rollback=a.b.c":                    {"rollback", "not a method's name"},
	"//saga:step Retries=1":                    {"Retries", "did you mean retries?"},
	"//saga:step retries":                      {"retries", "needs a value"},
	"//saga:step name= retries=1":              {"name", "needs a value"},
	"//saga:step retries=2147483648":           {"retries", "write unlimited"},
	"//saga:step delay=1s delay=1s":            {"delay=1s", "repeated"},
	"//saga:step delay=1.5":                    {"delay", "write 1.5s"},
	"//saga:step delay=1h7d":                   {"delay", "want a duration"},
	"//saga:step delay=106751d24h":             {"delay", "too long"},
	"//saga:step timeout=0":                    {"timeout", "more than zero"},
	"//saga:step max-delay=10ms":               {"max-delay", "shorter than the delay"},
	"//saga:step jitter=NaN":                   {"jitter", "from 0 to 1"},
	"//saga:step jitter=1.01":                  {"jitter", "from 0 to 1"},
	"//saga:step name=a\u200bb":                {"name", `'\u200b'`},
	"//saga:step name=" + longName:             {"name", "at most 255 bytes"},
	"//saga:step aliases=a,":                   {"aliases", "empty item"},
	"//saga:event aliases=a":                   {"aliases", "unknown option"},
	"//saga:workflow prefix=func":              {"prefix", "Go identifier"},
	"//saga:step concurrency=3":                {"concurrency", "unknown option"},
	"//saga:workflow concurrency=0":            {"concurrency", "from 1; leave the option out"},
	"//saga:workflow concurrency=-1":           {"concurrency", "from 1"},
	"//saga:workflow concurrency=2147483648":   {"concurrency", "the most is 2147483647"},
	"//saga:workflow rate":                     {"rate", "as in rate=10/s"},
	"//saga:workflow rate=10":                  {"rate", "such as 10/s"},
	"//saga:workflow rate=10/2s":               {"rate", "such as 10/s"},
	"//saga:workflow rate=10/s/s":              {"rate", "such as 10/s"},
	"//saga:workflow rate=/s":                  {"rate", "from 1"},
	"//saga:workflow rate=0/h":                 {"rate", "from 1"},
	"//saga:workflow rate=0.5/s":               {"rate", "a longer period"},
	"//saga:workflow rollback-order=parallels": {"rollback-order", "did you mean parallel?"},

	"//saga:step heartbeat=10m":                 {"heartbeat", "lower it or raise timeout"},
	"//saga:step deadline=0s":                   {"deadline", "more than zero"},
	"//saga:event reply=func()":                 {"reply", "want a type"},
	"//saga:event reply=a.b.c":                  {"reply", "want a type"},
	"//saga:event reply=[2]int":                 {"reply", "declare an alias"},
	"//saga:event reply=Page[1]":                {"reply", "want a type"},
	"//saga:event reply=Cart timeout=1h":        {"timeout", "runtime.After"},
	"//saga:event validate=Check()":             {"validate", "Go identifier"},
	"//saga:event key=Order.ID":                 {"key", "Go identifier"},
	"//saga:workflow key=Account":               {"key", "add concurrency=1"},
	"//saga:workflow key=Account concurrency=0": {"concurrency", "from 1"},
	"//saga:workflow state=[]Item":              {"state", "has no name"},
	"//saga:workflow state=map[string]Item":     {"state", "has no name"},
	"//saga:workflow reuse=always":              {"reuse", "want ended or failed"},

	"//saga:steps queue=":            {"queue", "as in queue=pci"},
	"//saga:steps queue=a, b":        {"queue", "a type has one queue"},
	"//saga:steps queue='pci'":       {"queue", "without quotes"},
	"//saga:steps queue=a\x00":       {"queue", `'\x00'`},
	"//saga:steps queue=" + longName: {"queue", "at most 255 bytes"},
	"//saga:step queue=pci":          {"queue", "write //saga:steps queue=pci above the type"},
	"//saga:rollback=Void queue=pci": {"queue", "write //saga:steps queue=pci above the type"},
	"//saga:workflow versions=v2":    {"versions", "want any or pinned"},

	"// saga:rollback=Refund":          {"//", "write //saga:rollback=Refund,"},
	"// saga: rollback=Refund":         {"//", "write //saga:rollback=Refund,"},
	"// saga rollback=Refund":          {"//", "write //saga:rollback=Refund,"},
	"//saga-rollback=Refund":           {"//", "write //saga:rollback=Refund,"},
	"// saga:rolback Refund":           {"//", "write //saga:rollback=Method,"},
	"//\u00a0saga:step":                {"//", "write //saga:step,"},
	"//\u200bsaga:step":                {"//", "write //saga:step,"},
	"//SAGA:STEP":                      {"//", "write //saga:step,"},
	"//saga::step":                     {"//", "did you mean step?"},
	"//saga;step":                      {"//", "write //saga:step,"},
	"//saga：step":                      {"//", "write //saga:step,"},
	"//saga :event":                    {"//", "write //saga:event,"},
	"//go:saga:workflow":               {"//", "write //saga:workflow,"},
	"// +saga:workflow":                {"//", "write //saga:workflow,"},
	"//sage:workflow":                  {"//", "write //saga:workflow,"},
	"/*\n * Debit.\n * saga:step\n */": {" * saga", "write //saga:step,"},
}

var longName = strings.Repeat("n", MaxNameLength+1)

func TestParseSaysWhatIsWrongAndWhere(t *testing.T) {
	for comment, want := range mistakes {
		_, problems := Parse(comment)
		if len(problems) != 1 || !strings.HasPrefix(comment[problems[0].Offset:], want[0]) || !strings.Contains(problems[0].Message, want[1]) {
			t.Errorf("Parse(%q) found %v; want one problem at %q that says %q", comment, problems, want[0], want[1])
		}
	}
}

func TestParseKeepsTheGoodOptionsOfABadDirective(t *testing.T) {
	d, problems := Parse("//saga:step timeout=5 retries=2 color=red")
	want := DefaultStep()
	want.Policy.Retries = 2
	if len(problems) != 2 || !reflect.DeepEqual(d, want) {
		t.Errorf("got %+v, %v; want %+v and two problems", d, problems, want)
	}
}

func TestProseIsNotADirective(t *testing.T) {
	for _, comment := range []string{
		"//",
		"/**/",
		"// Saga: steps are undone in reverse.",
		"// saga workflow",
		"// Saga steps",
		"// saga.Step is a type",
		"// same: step",
		"// Put //saga:step above a method.",
		"//\t//saga:step retries=1",
		"// //saga:step",
		"/*\n//saga:step\nfunc retired() {}\n*/",
		"//go:generate go tool sagagen",
		"//nolint:errcheck",
		"//sagavet:ignore reason",
	} {
		if d, problems := Parse(comment); d != nil || problems != nil {
			t.Errorf("Parse(%q) = %v, %v; want nothing", comment, d, problems)
		}
	}
}

func TestDefaultRollbackPolicyLastsAboutADay(t *testing.T) {
	d, _ := Parse("//saga:rollback=Refund")
	p := d.(*Rollback).Policy
	var total time.Duration
	for wait, n := p.Delay, 0; n < p.Retries; wait, n = min(2*wait, p.MaxDelay), n+1 {
		total += wait
	}
	if total < 23*time.Hour || total > 25*time.Hour {
		t.Errorf("the waits add up to %v", total)
	}
}

func TestTypesNameLeavesOutPointerPackageAndArguments(t *testing.T) {
	for spelled, want := range map[Type]string{"Cart": "Cart", "*pb.Cart": "Cart", "list.Page[pb.Order]": "Page", "[]Cart": "", "struct{}": "", "": ""} {
		if got := spelled.Name(); got != want {
			t.Errorf("the name of %s is %q, want %q", spelled, got, want)
		}
	}
}

func TestClosest(t *testing.T) {
	candidates := []string{"Refund", "Reclaim", "Refunds"}
	for word, want := range map[string]string{"refund": "Refund", "Refnud": "Refund", "Refundss": "Refunds", "Debit": "", "": ""} {
		if got := Closest(word, candidates); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for comment := range validDirectives {
		f.Add(comment)
	}
	for comment := range mistakes {
		f.Add(comment)
	}
	f.Fuzz(func(t *testing.T, comment string) {
		d, problems := Parse(comment)
		if strings.HasPrefix(comment, marker) && d == nil && problems == nil {
			t.Fatal("a directive was passed over in silence")
		}
		for _, p := range problems {
			if p.Offset < 0 || p.Offset >= len(comment) || p.Message == "" || strings.ContainsAny(p.Message, "\r\n") {
				t.Fatalf("malformed problem %+v", p)
			}
		}
		var policy Policy
		switch d := d.(type) {
		case *Step:
			policy = d.Policy
		case *Rollback:
			policy = d.Policy
		default:
			return
		}
		inRange := policy.Retries >= Unlimited && policy.Delay >= 0 && policy.MaxDelay >= policy.Delay &&
			policy.Jitter >= 0 && policy.Jitter <= 1 && policy.Timeout > 0
		if !inRange {
			t.Fatalf("unusable policy %+v", policy)
		}
	})
}
