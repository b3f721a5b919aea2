package main

import (
	"context"
	"net/http"
	"strings"
	"testing"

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

// There is no database, so nothing would listen even if a check let a command through.
func TestTheDashboardRefusesAnAccessFileThatItDoesNotUnderstand(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	c.env["SAGA_DASHBOARD_TOKEN"] = rendererToken
	for text, want := range map[string]string{
		"# none\n":                             "has no token",
		vaultToken:                             "entry 1 is not TOKEN queues=",
		"queues=pci " + vaultToken:             "entry 1 is not TOKEN queues=",
		vaultToken + " queues=pci, gpu":        "entry 1 is not TOKEN queues=",
		vaultToken + " queues=":                "whose name is empty",
		vaultToken + " queues=a\nabc queues=b": "entry 2 has a token of 3 bytes",
		rendererToken + " queues=gpu":          "the token that may do everything",
	} {
		c.fails(want, "dashboard", "--access-file", c.file(text)).lacks("0123456789")
	}
	c.fails("--access-file is empty", "dashboard", "--access-file", "")
	c.fails("--read-only", "dashboard", "--read-only", "--access-file", c.file(vaultToken+" queues=pci"))
}
