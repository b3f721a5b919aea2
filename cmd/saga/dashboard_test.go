package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
)

func (c *console) wantStatus(status int, method, url, token string) string {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.ctx, method, url, nil)
	c.must(err)
	if request.Close = true; token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	c.must(err)
	defer func() { c.must(response.Body.Close()) }()
	body, err := io.ReadAll(response.Body)
	if c.must(err); response.StatusCode != status {
		c.t.Errorf("%s %s: %s, want %d\n%s", method, url, response.Status, status, body)
	}
	return string(body)
}

func TestTheDashboardServesUntilASignal(t *testing.T) {
	c := newConsole(t)
	c.begin("transfer-42", "fine", runtime.StatusQueued)
	cmd := c.process("dashboard", "--listen", "localhost:0")
	stdout, err := cmd.StdoutPipe()
	c.must(err)
	c.must(cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	c.must(err)
	url := strings.TrimSpace(line)
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("it listens at %q", url)
	}
	if page := c.wantStatus(http.StatusOK, http.MethodGet, url, ""); !strings.Contains(page, "Transfer") {
		t.Errorf("the first page lacks the workflow:\n%s", page)
	}
	c.fails("address already in use", "dashboard", "--listen", strings.Trim(url, "htp:/"))
	c.must(cmd.Process.Signal(os.Interrupt))
	c.must(cmd.Wait())
}

func TestTheDashboardTakesItsTokenAndReadOnlyMode(t *testing.T) {
	c := newConsole(t)
	const token = "0123456789abcdef"
	ctx, stop := context.WithCancel(c.ctx)
	lines, status := c.background(ctx, "dashboard", "--listen", "127.0.0.1:0", "--read-only", "--token-file", c.file(token+"\n"))
	if lines.Scan() {
		instances := lines.Text() + "api/v1/instances"
		c.wantStatus(http.StatusUnauthorized, http.MethodGet, instances, "")
		c.wantStatus(http.StatusOK, http.MethodGet, instances, token)
		c.wantStatus(http.StatusForbidden, http.MethodPost, instances, token)
	}
	stop()
	wantSame(t, "the exit status", []int{<-status}, 0)
}

// There is no database, so nothing would listen even if a check let a command through.
func TestTheDashboardRefusesToBeOpenToOthersWithoutAGoodToken(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "localhost.invalid:0"} {
		c.fails("needs a token", "dashboard", "--listen", address)
	}
	c.fails("is not HOST:PORT", "dashboard", "--listen", "0")
	c.fails("--token-file is empty", "dashboard", "--listen", ":0", "--token-file", "")
	c.fails("needs at least 16", "dashboard", "--listen", ":0", "--token-file", c.file("\n"))
	c.env["SAGA_DASHBOARD_TOKEN"] = "hunter2"
	c.fails("needs at least 16", "dashboard", "--listen", ":0").lacks("hunter2")

	if address, err := listenAddress(":0", true); address != ":0" || err != nil {
		t.Errorf("with a token, the address is %q, %v", address, err)
	}
	if _, err := listenAddress(defaultListen, false); err != nil {
		t.Errorf("the default is not loopback: %v", err)
	}
}
