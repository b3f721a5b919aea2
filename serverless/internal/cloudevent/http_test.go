package cloudevent_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/jq"
)

// binary returns the headers of an event in the binary mode. more is pairs of a name and a value.
func binary(more ...string) http.Header {
	header := http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"s"}, "Ce-Type": {"t"}}
	for i := 0; i < len(more); i += 2 {
		header.Set(more[i], more[i+1])
	}
	return header
}

var structured = http.Header{"Content-Type": {cloudevent.ContentType}}

// dataOf returns the data that a state would get, as a JSON array of one, or else the error.
func dataOf(t *testing.T, header http.Header, body string) string {
	e, err := cloudevent.FromHTTP(t.Context(), header, []byte(body))
	if err != nil {
		return err.Error()
	}
	if e, err = e.Decoded(); err != nil {
		t.Errorf("an event was taken that cannot be decoded: %v", err)
	}
	return jq.Text([]any{e.Data()})
}

func TestHeaderValuesLoseTheirQuotesAndOneRoundOfPercentEncoding(t *testing.T) {
	for sent, want := range map[string]string{
		`"paid"`: "paid", `"say \"hi\" \\ now"`: `say "hi" \ now`, `"%E2%82%ac 5"`: "€ 5", `%22paid%22`: `"paid"`, `%2541`: "%41", `a+b`: "a+b",
		`100%`: "100%", `%C0%A0`: "%C0%A0", `{"a":"b"}`: `{"a":"b"}`, `"a" or "b"`: `"a" or "b"`, `"`: `"`, `C:\dir`: `C:\dir`,
	} {
		e, err := cloudevent.FromHTTP(t.Context(), binary("Ce-Specversion", `"1.0"`, "Ce-Type", sent, "Ce-Order", sent), nil)
		if err != nil || e.Check() != nil || e["type"] != want || e["order"] != want {
			t.Errorf("%s gave %v, %v; want %s", sent, e, err, want)
		}
	}
}

func TestDataIsTheSameInBothModes(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"application/json", `{"cents": 9007199254740993}`, `[{"cents":9007199254740993}]`},
		{"Application/Vnd.Shop+JSON; charset=utf-8", `"{}"`, `["{}"]`},
		{"text/json", `[1]`, `[[1]]`},
		{"application/json", ``, `[null]`},
		{"application/json", `{`, `the event's data is not JSON`},
		{"text/plain", `12e4567`, `["12e4567"]`},
		{"text/csv", `12`, `["12"]`},
		{"application/xml", `text`, `["text"]`},
		{"text/plain; charset=latin1", "\xe9", `["6Q=="]`},
		{"application/octet-stream", `{}`, `["e30="]`},
		{"image/png", "\x89PNG", `["iVBORw=="]`},
	} {
		envelope := fmt.Sprintf(`{"datacontenttype": %q, "data_base64": %q}`, c.contentType, base64.StdEncoding.EncodeToString([]byte(c.body)))
		for mode, got := range map[string]string{"binary": dataOf(t, binary("Content-Type", c.contentType), c.body), "structured": dataOf(t, structured, envelope)} {
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("%q as %s in the %s mode gave %s, want %s", c.body, c.contentType, mode, got, c.want)
			}
		}
	}
}

func TestWhatIsTakenAndWhatIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		header     http.Header
		body, want string
	}{
		"base 64 of no type":       {structured, `{"data_base64": "e30="}`, `["e30="]`},
		"base 64 with no padding":  {structured, `{"datacontenttype": "application/json", "data": null, "data_base64": "e30"}`, `[{}]`},
		"no base 64":               {structured, `{"datacontenttype": "application/json", "data_base64": "{}"}`, "is not in base 64"},
		"a string stays a string":  {structured, `{"datacontenttype": "application/json", "data": "{}"}`, `["{}"]`},
		"loose attributes":         {structured, `{"order_id": 9007199254740993, "time": "today", "data": 1}`, `[1]`},
		"loose headers":            {binary("Ce-Order-Id", "7", "Ce-Time", "today", "Ce-", "x"), `1`, `[1]`},
		"plain JSON":               {http.Header{"Content-Type": {"application/json"}}, `{"data": 1}`, `[1]`},
		"curl's default type":      {binary("Content-Type", "application/x-www-form-urlencoded"), `{"a": 1}`, `[{"a":1}]`},
		"lines of JSON":            {binary("Content-Type", "application/x-ndjson"), "1\n2", `["1\n2"]`},
		"two content types":        {binary("Content-Type", "text/plain", "Ce-Datacontenttype", "application/json"), `1`, `["1"]`},
		"structured, with headers": {binary("Content-Type", cloudevent.ContentType), `{"data": 1}`, `[1]`},
		"version 0.3":              {binary("Ce-Specversion", "0.3"), `1`, `[1]`},
		"version 2.0":              {binary("Ce-Specversion", "2.0"), `1`, `has the specversion "2.0"`},
		"a batch":                  {binary("Content-Type", "application/cloudevents-batch+json"), `[]`, cloudevent.ErrMode.Error()},
		"another format":           {binary("Content-Type", "application/cloudevents+avro"), `x`, cloudevent.ErrMode.Error()},
		"what a web page can send": {http.Header{"Content-Type": {"text/plain"}}, `{}`, cloudevent.ErrMode.Error()},
	} {
		if got := dataOf(t, c.header, c.body); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %s, want %s", name, got, c.want)
		}
	}
}

func TestWhatTheSDKSendsIsRead(t *testing.T) {
	sent := event.New()
	sent.SetID("1")
	sent.SetSource("/shop")
	sent.SetType("paid")
	sent.SetExtension("order", 7)
	if err := sent.SetData(event.ApplicationJSON, []byte(`{"cents":5}`)); err != nil { // bytes become data_base64
		t.Fatal(err)
	}
	for _, mode := range []binding.Encoding{binding.EncodingBinary, binding.EncodingStructured} {
		request := httptest.NewRequest(http.MethodPost, "/", nil)
		if err := cehttp.WriteRequest(binding.WithPreferredEventEncoding(t.Context(), mode), binding.ToMessage(&sent), request); err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(request.Body)
		e, err := cloudevent.FromHTTP(t.Context(), request.Header, body)
		if data := dataOf(t, request.Header, string(body)); err != nil || e.Check() != nil || e.Attribute("order") != "7" || data != `[{"cents":5}]` {
			t.Errorf("the %s mode gave %v with the data %s, %v", mode, e, data, err)
		}
	}
}
