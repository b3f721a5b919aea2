package main

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/test/testdb"
)

func TestServeIsAWebhookThatCanAnswerWithNoBody(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	c := emptyConsole(t, testdb.SQLitePath(t))
	c.env["SAGA_DASHBOARD_TOKEN"] = token
	ctx, stop := context.WithCancel(c.ctx)
	lines, status := c.background(ctx, "serve", "--listen", "127.0.0.1:0", "--empty-replies", c.definitions("w.yaml", `id: pay
events: [{name: Paid, type: paid}]
states: [{name: S, type: event, onEvents: [eventRefs: [Paid]], end: true}]`))
	if !lines.Scan() {
		t.Fatal("it does not listen")
	}
	address := lines.Text() + "api/v1/cloudevents"

	handshake := func(query string) string {
		request, err := http.NewRequestWithContext(c.ctx, http.MethodOptions, address+query, nil)
		c.must(err)
		request.Close = true
		request.Header.Set("WebHook-Request-Origin", "shop.example")
		request.Header.Set("WebHook-Request-Rate", "120")
		response, err := http.DefaultClient.Do(request)
		c.must(err)
		c.must(response.Body.Close())
		h := response.Header
		return strings.Join([]string{response.Status, h.Get("WebHook-Allowed-Origin"), h.Get("WebHook-Allowed-Rate"), h.Get("Allow")}, "|")
	}
	const consent = "200 OK|shop.example|*|OPTIONS, POST"
	wantSame(t, "the handshakes", []string{handshake(""), handshake("?access_token=" + token), handshake("?access_token=wrong")},
		consent, consent, "401 Unauthorized|||")

	const event = `{"specversion": "1.0", "id": "1", "source": "s", "type": "paid"}`
	wantSame(t, "the answers", []string{
		c.postJSON(address, event, "WebHook-Request-Origin", "shop.example"),
		c.postJSON(address+"?access_token=wrong", event),
		c.postJSON(address+"?access_token="+token, event),
		c.postJSON(address, event, "Authorization", "Bearer "+token),
		c.postJSON(address, "{", "Authorization", "Bearer "+token),
	}, "401 Unauthorized ", "401 Unauthorized ", "202 Accepted ", "202 Accepted ", "400 Bad Request ")
	stop()
	wantSame(t, "the exit status", []int{<-status}, 0)
}
