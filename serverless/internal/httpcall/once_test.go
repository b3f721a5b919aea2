package httpcall

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func send(t *testing.T, c *http.Client, method, url, body string) (answer string, err error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Idempotency-Key", "k")
	response, err := c.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

func TestARequestOnAConnectionThatDiesIsSentOnce(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{"POST", "{}"}, {"POST", ""}, {"DELETE", ""}, {"GET", ""}} {
		var received atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if _, _ = io.ReadAll(r.Body); received.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		}))
		client := Once(server.Client())
		_, first := send(t, client, c[0], server.URL, c[1])
		_, second := send(t, client, c[0], server.URL, c[1])
		if server.Close(); first != nil || second == nil || received.Load() != 2 {
			t.Errorf("%q: the server received %d requests, and the errors are %v and %v", c, received.Load(), first, second)
		}
	}
}

// rejectingServer speaks HTTP/2. It rejects the first request once it has all of it, and answers the others with 200.
func rejectingServer(t *testing.T, reject func(f *http2.Framer, stream uint32) error) (*httptest.Server, *atomic.Int32) {
	var (
		received atomic.Int32
		ok       bytes.Buffer
	)
	if err := hpack.NewEncoder(&ok).WriteField(hpack.HeaderField{Name: ":status", Value: "200"}); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		f := http2.NewFramer(conn, conn)
		_, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
		if err == nil {
			err = f.WriteSettings()
		}
		for err == nil {
			var frame http2.Frame
			frame, err = f.ReadFrame()
			switch part, isPart := frame.(interface{ StreamEnded() bool }); {
			case !isPart || !part.StreamEnded():
			case received.Add(1) == 1:
				err = reject(f, frame.Header().StreamID)
			default:
				err = f.WriteHeaders(http2.HeadersFrameParam{StreamID: frame.Header().StreamID, BlockFragment: ok.Bytes(), EndStream: true, EndHeaders: true})
			}
		}
	}}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server, &received
}

func TestHTTP2RepeatsOnlyWhatWasNotProcessed(t *testing.T) {
	t.Parallel()
	reset := func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, http2.ErrCodeProtocol) }
	refuse := func(f *http2.Framer, stream uint32) error {
		return f.WriteRSTStream(stream, http2.ErrCodeRefusedStream)
	}
	retire := func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }
	for _, c := range []struct {
		name, method, body string
		reject             func(*http2.Framer, uint32) error
		want               int32
	}{
		{"reset", "POST", "{}", reset, 1},
		{"reset", "POST", "", reset, 1},
		{"refused", "POST", "{}", refuse, 2},
		{"retired", "POST", "{}", retire, 2},
		{"retired", "GET", "", retire, 2},
	} {
		server, received := rejectingServer(t, c.reject)
		_, err := send(t, Once(server.Client()), c.method, server.URL, c.body)
		if received.Load() != c.want || (err == nil) != (c.want == 2) {
			t.Errorf("%s %s %q: the server received %d requests, and the error is %v", c.name, c.method, c.body, received.Load(), err)
		}
	}
}

func TestARedirectIsFollowedOnlyIfItKeepsTheRequest(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := map[string]int{"/moved": http.StatusPermanentRedirect, "/found": http.StatusFound}[r.URL.Path]; status != 0 {
			http.Redirect(w, r, "/", status)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.Method+string(body))
	}))
	defer server.Close()
	for path, want := range map[string]string{"/moved": "POST{}", "/found": ""} {
		if got, err := send(t, Once(server.Client()), "POST", server.URL+path, "{}"); err != nil || got != want {
			t.Errorf("%s: the answer is %q, and the error %v", path, got, err)
		}
	}
}

// challenged sends a request again once the server has asked who is there, as a transport for digest authentication does.
type challenged struct{ http.RoundTripper }

func (c challenged) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.RoundTripper.RoundTrip(r)
	if err != nil || response.StatusCode != http.StatusUnauthorized || r.GetBody == nil {
		return response, err
	}
	_ = response.Body.Close()
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "me")
	if r.Body, err = r.GetBody(); err != nil {
		return nil, err
	}
	return c.RoundTripper.RoundTrip(r)
}

func TestAProgramsOwnTransportCanAnswerAChallenge(t *testing.T) {
	t.Parallel()
	var broken atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/broken":
			broken.Add(1)
			panic(http.ErrAbortHandler)
		case r.Header.Get("Authorization") == "":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			_, _ = w.Write(body)
		}
	}))
	defer server.Close()
	client := Once(&http.Client{Transport: challenged{server.Client().Transport}})
	if got, err := send(t, client, "POST", server.URL, "{}"); err != nil || got != "{}" {
		t.Errorf("the answer is %q, and the error %v", got, err)
	}
	if _, err := send(t, client, "POST", server.URL+"/broken", "{}"); err == nil || broken.Load() != 1 {
		t.Errorf("the server received %d requests, and the error is %v", broken.Load(), err)
	}
}
