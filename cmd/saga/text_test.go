package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

func visible(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
}

func TestStoredTextStaysTextInTheTerminal(t *testing.T) {
	c := newConsole(t)
	const odd = "-\x1b[2J\r\a\u202e\u009b\x00\xff%s"
	c.credit.Fails(errors.New(odd + "\nFailed rollbacks: none"))
	c.debit.Undo = func(_ context.Context, _ string, _ *string, cause error) error { return cause }
	c.work()
	c.begin(odd, strings.ToValidUTF8(odd, ""), runtime.StatusErrored, runtime.WithMetadata(map[string]string{"k": odd}))
	encoded := decode[wire.Page](c.ok("list", "--json")).Instances[0].IDBase64
	for _, line := range []string{
		"overview", "list", "retry-rollback --rollback failed --dry-run",
		"describe --base64 " + encoded, "history --base64 " + encoded, "history --follow --base64 " + encoded, "history --export --base64 " + encoded,
	} {
		for _, flags := range []string{"", " --json"} {
			r := c.ok(strings.Fields(line+flags)...).lacks("\nFailed rollbacks: none", "%!")
			if !visible(r.stdout+r.stderr) || !strings.Contains(r.stdout, "[2J") {
				t.Errorf("saga %s%s wrote %q and %q", line, flags, r.stdout, r.stderr)
			}
		}
	}
	c.ok("overview").shows("saga describe --base64 -- " + word(encoded))
	if r := c.fails("[2J", "delete", "--base64", encoded); !visible(r.stderr) {
		t.Errorf("an error is written as %q", r.stderr)
	}
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	c := newConsole(t)
	c.work()
	c.begin("a", "fine", runtime.StatusComplete)
	c.ok("list").lacks("\x1b")
	c.terminal = true
	c.ok("list").shows("\x1b[32mcomplete\x1b[0m")
	c.ok("list", "--json").lacks("\x1b")
	c.env["TERM"] = "dumb"
	c.ok("list").lacks("\x1b")
	c.env["TERM"], c.env["NO_COLOR"] = "xterm", "1"
	c.ok("list").lacks("\x1b")
}

func TestBashReadsAWordBackAsItWas(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("needs bash")
	}
	pieces := []string{"a", "7", "é", "名", " ", "'", `"`, `\`, "$", "`", "!", "*", "~", "#", "=", "{", ",", "}", ";", "\n", "\x1b", "\xff", "\u202e"}
	random, script, want := rand.New(rand.NewPCG(1, 2)), `printf '%s\0'`, ""
	for range 1000 {
		var s string
		for range random.IntN(5) {
			s += pieces[random.IntN(len(pieces))]
		}
		script, want = script+" "+word(s), want+s+"\x00"
	}
	cmd := exec.CommandContext(t.Context(), bash, "-c", script)
	cmd.Dir = t.TempDir()
	if got, err := cmd.Output(); err != nil || string(got) != want || !visible(script) {
		t.Errorf("%v\n got %q\nwant %q", err, got, want)
	}
}

func TestATableLinesUpWideCharactersAndDropsEmptyColumns(t *testing.T) {
	var p printer
	p.table([]string{"ID", "STEP", "N"}, [][]cell{{txt("名前"), {}, txt("1")}, {txt("e\u0301"), {}, txt("2")}, {txt("a\tb!"), {}, {}}})
	if want := "ID     N\n名前   1\ne\u0301      2\na\\tb!\n"; p.String() != want {
		t.Errorf("got:\n%swant:\n%s", &p, want)
	}
}

func TestNumbersAndDurationsAreShort(t *testing.T) {
	wantSame(t, "numbers", lists.Map([]int{0, 999, 4000, 1_002_003}, format.Number), "0", "999", "4,000", "1,002,003")
	durations := []time.Duration{0, 1500 * time.Millisecond, 90 * time.Second, 10 * time.Minute, day, 7 * day, 2*day + time.Hour}
	wantSame(t, "durations", lists.Map(durations, span), "0s", "1.5s", "1m30s", "10m", "24h", "7d", "2d1h")
}
