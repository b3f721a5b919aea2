package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

const vaultToken, rendererToken = "0123456789-vault", "0123456789-renderer"

func TestTheDashboardLimitsTokensToTheirQueues(t *testing.T) {
	c := newConsole(t)
	c.begin("transfer-42", "fine", runtime.StatusQueued)
	file := c.file(byteOrderMark + "# workers\r\n" + vaultToken + "  queues=pci,hsm\r\n\r\n" + rendererToken + "\tqueues=gpu\r\n")
	for _, flags := range [][]string{{"--access-file", file}, nil} {
		if flags == nil {
			c.env["SAGA_DASHBOARD_ACCESS"] = rendererToken + " queues=gpu; " + vaultToken + " queues=hsm"
		}
		ctx, stop := context.WithCancel(c.ctx)
		lines, status := c.background(ctx, append([]string{"dashboard", "--listen", "127.0.0.1:0"}, flags...)...)
		if lines.Scan() {
			api := lines.Text() + "api/v1/"
			c.wantStatus(http.StatusUnauthorized, http.MethodGet, api+"instances", "")
			c.wantStatus(http.StatusForbidden, http.MethodGet, api+"instances", vaultToken)
			c.wantStatus(http.StatusBadRequest, http.MethodPost, api+"attempt/claim", rendererToken)
			c.postJSON(api+"attempt/claim?wait_seconds=0", `{"claim_id": "0123456789abcdef", "queues": ["hsm"], "worker": "py-1"}`,
				"Authorization", "Bearer "+vaultToken)
		}
		stop()
		wantSame(t, "the exit status", []int{<-status}, 0)
	}
	if listed := c.ok("workers").stdout; !strings.Contains(listed, "py-1") {
		t.Errorf("the workers are:\n%s", listed)
	}
	if note := c.ok("cancel", "transfer-42").stderr; !strings.Contains(note, "No worker") {
		t.Errorf("a worker that only serves a queue passes for one that can cancel: %q", note)
	}
}

func TestTheDashboardTakesNamedTokensHoweverTheFileIsSaved(t *testing.T) {
	c := newConsole(t)
	const ada, onCall, support = "0123456789-of-ada", "0123456789-on-call", "0123456789-support"
	const text = "# people; one each\n" + ada + " name=Zoë may=all # until May; then ask\n\n" + onCall + "\tmay=pause,resume  name=on-call\n" +
		support + " name=support read-only\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	c.must(err)
	for i, saved := range []string{text, wide, strings.ReplaceAll(text, "\n", "\r"), byteOrderMark + strings.ReplaceAll(text, " ", "\u00a0")} {
		id := fmt.Sprint("transfer-", i)
		c.begin(id, "fine", runtime.StatusQueued)
		ctx, stop := context.WithCancel(c.ctx)
		lines, status := c.background(ctx, "dashboard", "--listen", "127.0.0.1:0", "--access-file", c.file(saved))
		if lines.Scan() {
			api := lines.Text() + "api/v1/instance"
			c.wantStatus(http.StatusUnauthorized, http.MethodGet, api+"?id="+id, "")
			c.wantStatus(http.StatusOK, http.MethodGet, api+"?id="+id, support)
			c.wantStatus(http.StatusForbidden, http.MethodPost, api+"/pause?id="+id, support)
			c.wantStatus(http.StatusOK, http.MethodPost, api+"/pause?id="+id, onCall)
			c.wantStatus(http.StatusForbidden, http.MethodPost, api+"/terminate?id="+id, onCall)
			c.wantStatus(http.StatusOK, http.MethodPost, api+"/terminate?id="+id, ada)
		}
		stop()
		wantSame(t, "the exit status", []int{<-status}, 0)
		orders, err := runtime.NewAdmin(c.store).Pending(c.ctx, id)
		c.must(err)
		wantSame(t, "who gave the orders", lists.Map(orders, func(e runtime.HistoryEvent) string { return e.By }), "on-call", "Zoë")
	}
}

// There is no database, so nothing would listen even if a check let a command through.
func TestTheDashboardRefusesAnAccessFileThatItDoesNotUnderstand(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	c.env["SAGA_DASHBOARD_TOKEN"] = rendererToken
	for text, want := range map[string]string{
		"# none\n":                                                          "has no token",
		vaultToken:                                                          "entry 1 is not TOKEN queues=",
		"queues=pci " + vaultToken:                                          "entry 1 is not TOKEN queues=",
		vaultToken + " queues=pci, gpu":                                     "entry 1 is not TOKEN queues=",
		vaultToken + " queues=":                                             "whose name is empty",
		vaultToken + " queues=a\nabc queues=b":                              "entry 2 has a token of 3 bytes",
		vaultToken + " name=ada":                                            "entry 1 is not TOKEN",
		vaultToken + " read-only":                                           "entry 1 is not TOKEN",
		vaultToken + " name=ada readonly":                                   "entry 1 is not TOKEN",
		vaultToken + " name=ada,read-only":                                  "entry 1 is not TOKEN",
		vaultToken + " name=ada may=all read-only":                          "entry 1 is not TOKEN",
		vaultToken + " name=ada queues=pci":                                 "entry 1 is not TOKEN",
		vaultToken + " name= may=all":                                       "has a name that is empty",
		vaultToken + " name=Ren\xe9 may=all":                                "not UTF-8",
		vaultToken + " name=ada may=pause,delet":                            "number 2, that is none of [cancel delete",
		"\n# ada\n" + vaultToken + " name=ada may=":                         "line 3: entry 1 has an action",
		vaultToken + " name=a read-only\n" + vaultToken + " name=b may=all": "entry 2 has the token of entry 1",
		vaultToken + " queues=a\n" + vaultToken + " name=b may=all":         "entry 2 has the token of entry 1",
		rendererToken + " queues=gpu":                                       "the token that may do everything",
	} {
		c.fails(want, "dashboard", "--access-file", c.file(text)).lacks("0123456789")
	}
	c.fails("--access-file is empty", "dashboard", "--access-file", "")
	c.fails("--read-only", "dashboard", "--read-only", "--access-file", c.file(vaultToken+" queues=pci"))
}
