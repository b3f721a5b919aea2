package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sagagen/saga/internal/attempt"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/jq"
)

var roomy = Limits{Interpreters: 4, Memory: 1 << 30, Idle: time.Hour}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v, want one with %q", err, part)
	}
}

func isUnavailable(err error) bool {
	return reflect.TypeOf(err) == reflect.TypeOf(call.Unavailable(errors.New("")))
}

// shop is a folder of scripts, and a runner whose log is kept.
type shop struct {
	t      *testing.T
	dir    string
	runner Runner
	// secret is that of the calls, if it is not empty.
	secret string

	mu    sync.Mutex
	lines []string
}

// open writes pairs of a name and a text below shop/scripts. With no limits, the runner is cold.
func open(t *testing.T, limits *Limits, files ...string) *shop {
	t.Helper()
	dir, err := realPath(t.TempDir())
	must(t, err)
	s := &shop{t: t, dir: dir}
	log := slog.New(slog.NewJSONHandler(s, nil))
	if s.runner = (Cold{log}); limits != nil {
		pool := NewPool(*limits, log)
		t.Cleanup(pool.Stop)
		s.runner = pool
	}
	for i := 0; i < len(files); i += 2 {
		s.write(files[i], files[i+1])
	}
	return s
}

func coldAndWarm(t *testing.T, name string, test func(*testing.T, *Limits)) {
	for mode, limits := range map[string]*Limits{"cold": nil, "warm": &roomy} {
		t.Run(name+" "+mode, func(t *testing.T) {
			t.Parallel()
			test(t, limits)
		})
	}
}

func (s *shop) write(name, text string) {
	s.t.Helper()
	for _, extension := range extensions {
		if filepath.Ext(name) != extension.name {
			continue
		}
		if _, err := extension.language.find(); err != nil {
			s.t.Skip(err)
		}
	}
	path := filepath.Join(s.dir, "shop", "scripts", name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path, []byte(text), 0o644))
}

// Write takes a record of the log.
func (s *shop) Write(data []byte) (int, error) {
	var record struct{ Instance, Msg string }
	err := json.Unmarshal(data, &record)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, record.Instance+": "+record.Msg)
	return len(data), err
}

// log has a line "INSTANCE: MESSAGE" for each record.
func (s *shop) log() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lines)
}

func (s *shop) wantLogged(instance, part string) {
	s.t.Helper()
	if !slices.ContainsFunc(s.log(), func(line string) bool { return strings.HasPrefix(line, instance+": ") && strings.Contains(line, part) }) {
		s.t.Errorf("%q is not logged under %s: %q", part, instance, s.log())
	}
}

// try calls a script such as "shop#pay", and returns the result as text.
func (s *shop) try(ctx context.Context, operation, instance string, data any) (string, error) {
	found, err := Find(s.dir, "local://"+operation)
	if err != nil {
		return "", err
	}
	return s.run(ctx, found, instance, data)
}

func (s *shop) run(ctx context.Context, found *Script, instance string, data any) (string, error) {
	r := &call.Request{Job: &call.Job{}, Data: data}
	if s.secret != "" {
		r.Hidden, r.SecretValues = []string{s.secret}, map[string]any{"key": s.secret}
	}
	result, err := s.runner.Run(attempt.With(ctx, &attempt.Info{InstanceID: instance}), found, r)
	return jq.Text(result), err
}

// pay calls the script of that name for an instance, whose id is also the data.
func (s *shop) pay(instance string) (string, error) {
	return s.try(s.t.Context(), "shop#pay", instance, instance)
}

func (s *shop) want(instance, want string) {
	s.t.Helper()
	if got, err := s.pay(instance); err != nil || got != want {
		s.t.Fatalf("the call for %s gave %s and %v, want %s; the log is %q", instance, got, err, want, s.log())
	}
}

func (s *shop) interpreters() []*interpreter { return s.runner.(*Pool).seats.interpreters() }

// tether is a port to which a process connects, so that a test can wait for it to start and to end.
type tether struct {
	t        *testing.T
	listener net.Listener
}

func newTether(t *testing.T) tether {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return tether{t, listener}
}

// in puts the port in the place of PORT.
func (h tether) in(code string) string {
	return strings.ReplaceAll(code, "PORT", fmt.Sprint(h.listener.Addr().(*net.TCPAddr).Port))
}

// accept waits for a process, and returns a function that waits for its end.
func (h tether) accept() (awaitEnd func()) {
	held, err := h.listener.Accept()
	must(h.t, err)
	return func() {
		_, _ = io.Copy(io.Discard, held) // a reset ends it too
		_ = held.Close()
	}
}

// counters are scripts that return how many calls their interpreter has had. They run CODE in the call for instance a.
var counters = map[string]string{
	"pay.js": `let calls = 0; module.exports = async (ctx) => { if (ctx.data === "a") { CODE }; return {data: ++calls} }`,
	"pay.py": "import os, signal, subprocess, sys, threading, time\ncalls = []\ndef handler(ctx):\n if ctx.data == 'a': pass; CODE\n calls.append(1)\n return {'data': len(calls)}",
}

var languages = slices.Sorted(maps.Keys(counters))

func counter(file, code string) string { return strings.Replace(counters[file], "CODE", code, 1) }
