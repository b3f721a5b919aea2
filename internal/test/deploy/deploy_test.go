package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

// An instance is what the driver saw of one scenario of one edit.
type instance struct {
	Outcomes [3]outcome // by version
	Attempts []struct {
		Handler   string
		Values    map[string]string
		Succeeded bool
	}
}

type outcome struct {
	Replay   string
	Status   runtime.Status
	Err      string
	Attempts int
}

// sent is the value that the old code gave to each name that a handler reports.
var sent = map[string]string{
	"from": "ann", "to": "bob", "region": "eu",
	"cents": "5994", "count": "3", "coupon": "SPRING", "memo": "gift", "sku": "lamp", "payer": "Ann", "payee": "Bob",
	"receipt": "r-1", "row": "7", "customer": "c-1", "token": "s-1", "net": "4995", "by": "Eve",
	"added": "0",
}

// endings says how each scenario ends, and which handlers succeed on the way.
var endings = map[string]struct {
	status   runtime.Status
	handlers []string
}{
	"waits":           {runtime.StatusComplete, []string{"debit", "settle"}},
	"waits-and-fails": {runtime.StatusErrored, []string{"debit", "refund"}},
	"retries":         {runtime.StatusErrored, []string{"debit", "refund"}},
	"rolls-back":      {runtime.StatusErrored, []string{"debit", "refund"}},
}

func TestEachEditIsSafeOrIsCaughtTwice(t *testing.T) {
	m := newModule(t)
	t.Run("breaking", func(t *testing.T) {
		for i, e := range edits {
			t.Run(e.row, func(t *testing.T) { m.checkFindings(t, i) })
		}
	})
	testdb.Each(t, func(t *testing.T, source string) {
		var trouble strings.Builder
		driver := exec.CommandContext(t.Context(), filepath.Join(m.dir, "bin", "driver"), path.Base(t.Name()), source)
		driver.Stderr = &trouble
		out, err := driver.Output()
		if trouble.Len() > 0 {
			t.Errorf("the driver says:\n%s", &trouble)
		}
		var seen map[string]map[string]instance
		if err == nil {
			err = json.Unmarshal(out, &seen)
		}
		if err != nil {
			t.Fatal(err)
		}
		for i, e := range edits {
			t.Run(e.row, func(t *testing.T) {
				for scenario := range endings {
					checkEnding(t, scenario, seen[name(i)][scenario])
				}
				checkDeployment(t, e.harm, seen[name(i)])
			})
		}
	})
}

func (m *module) checkFindings(t *testing.T, index int) {
	found := func(v version) (text string) {
		for _, d := range m.findings[v] {
			if filepath.Base(filepath.Dir(d.Pos.Filename)) == name(index) {
				text += d.String() + "\n"
			}
		}
		return text
	}
	if harm := edits[index].harm; harm != nil && harm.breaking != nil {
		checkSays(t, "breaking", found(edited), harm.breaking)
	} else if found(edited) != "" {
		t.Errorf("breaking reports a safe edit:\n%s", found(edited))
	}
	if found(healed) != "" {
		t.Errorf("breaking reports the healed code:\n%s", found(healed))
	}
}

func checkSays(t *testing.T, who, message string, want []string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(message, text) {
			t.Errorf("%s says %q, which lacks %q", who, message, text)
		}
	}
}

// checkEnding checks what holds for every edit: no attempt was given a wrong value, and under good code the instance ends as
// it would have without the edit.
func checkEnding(t *testing.T, scenario string, i instance) {
	var succeeded []string
	for _, attempt := range i.Attempts {
		for name, value := range attempt.Values {
			if value != sent[name] {
				t.Errorf("%s: %s was given %s = %q, want %q", scenario, attempt.Handler, name, value, sent[name])
			}
		}
		if attempt.Succeeded {
			succeeded = append(succeeded, attempt.Handler)
		}
	}
	last, want := i.Outcomes[healed], endings[scenario]
	if last.Status != want.status || !slices.Equal(succeeded, want.handlers) {
		t.Errorf("%s: it is %s (%s) after %q, want %s after %q", scenario, last.Status, last.Err, succeeded, want.status, want.handlers)
	}
	if last.Replay != "" {
		t.Errorf("%s: Replay fails under the healed code: %s", scenario, last.Replay)
	}
}

// checkDeployment checks how the instances fared under the edited code. A harmful edit need not stop them all: one that never
// reads the changed value again may finish.
func checkDeployment(t *testing.T, harm *harm, instances map[string]instance) {
	stopped, failedReplays := 0, 0
	for scenario, i := range instances {
		o := i.Outcomes[edited]
		switch {
		case o.Status == endings[scenario].status && (harm == nil || harm.waitsFor != theirVersion):
		case harm == nil:
			t.Errorf("%s: it is %s: %s", scenario, o.Status, o.Err)
		case harm.waitsFor != "" && o.Status != runtime.StatusStuck && o.Attempts == harm.attemptsBeforeWaiting(scenario):
			stopped++
		case harm.waitsFor == "" && o.Status == runtime.StatusStuck:
			stopped++
			checkSays(t, scenario, o.Err, harm.stuck)
		default:
			t.Errorf("%s: it is %s after %d attempts under the edited code: %s", scenario, o.Status, o.Attempts, o.Err)
		}

		switch {
		case o.Replay == "":
		case harm == nil || harm.stuck == nil:
			t.Errorf("%s: Replay fails: %s", scenario, o.Replay)
		default:
			failedReplays++
			checkSays(t, scenario+": Replay", o.Replay, harm.stuck)
		}
	}
	if harm != nil && (stopped == 0 || failedReplays == 0 && harm.stuck != nil) {
		t.Errorf("%d instances stopped and %d replays failed; want some of each", stopped, failedReplays)
	}
}

// attemptsBeforeWaiting counts the attempts that the edited code makes for an instance that then waits. With a queue that nothing
// serves, the step that has no queue still runs, and fails.
func (h *harm) attemptsBeforeWaiting(scenario string) int {
	if h.waitsFor == theirQueue && scenario == "waits-and-fails" {
		return 1
	}
	return 0
}

func TestTheManualHasTheTableOfEdits(t *testing.T) {
	table := "| Change | `breaking` and `Replay` | Unfinished instances | Remark or remedy |\n| --- | --- | --- | --- |\n"
	for _, e := range edits {
		checks, instances := "Pass", "Go on"
		switch {
		case e.harm == nil:
		case e.harm.breaking == nil:
			checks = "Only `Replay` fails"
		case e.harm.stuck == nil:
			checks = "Only `breaking` fails"
		default:
			checks = "Fail"
		}
		if e.needs() != "" {
			instances = "Wait for " + string(e.needs())
		} else if e.harm != nil {
			instances = "Stuck"
		}
		table += strings.Replace(fmt.Sprintf("| %s | %s | %s | %s |\n", e.row, checks, instances, e.remark), "|  |", "| |", 1)
	}
	page, err := os.ReadFile("../../../docs/deployments.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), "\n\n"+table+"\n") {
		t.Errorf("docs/deployments.md must have exactly this table:\n\n%s", table)
	}
}
