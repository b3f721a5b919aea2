package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// No code registers these, so only a copy of an error can say whether it matches them.
var (
	errDeclined = errors.New("declined")
	errUnknown  = errors.New("unknown")
)

// These are registered, as by generated code.
var (
	errListed      = errors.New("listed")
	errListedTyped = &plain{"listed"}
	errListedChild = fmt.Errorf("a listed kind of: %w", errUnknown)
)

func init() { AddSentinels(errListed, errListedTyped, errListedChild) }

type byStatus struct {
	Status int
	Cause  error
	At     time.Time
}

func (e *byStatus) Error() string        { return fmt.Sprint("status ", e.Status) }
func (e *byStatus) Unwrap() error        { return e.Cause }
func (e *byStatus) Is(target error) bool { return target == errDeclined && e.Status == 402 }

type byHidden struct {
	mu     sync.Mutex
	status uint16
	final  bool
	detail struct{ score float64 }
	at     time.Time
	cause  error
}

func (e *byHidden) Error() string { return "it failed" }
func (e *byHidden) Unwrap() error { return e.cause }
func (e *byHidden) Is(target error) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return target == errDeclined && e.status == 402 && e.final && e.detail.score > 0 && !e.at.IsZero() && errors.Is(e.cause, io.EOF)
}

// byCode would match errUnknown if it lost its code.
type byCode struct {
	code  string
	shown bool
}

func (e byCode) Error() string {
	if e.shown {
		return "code " + e.code
	}
	return "it failed"
}

func (e byCode) Is(target error) bool {
	if other, ok := target.(byCode); ok {
		return other.code == e.code
	}
	if e.code == "card_declined" {
		return target == errDeclined
	}
	return target == errUnknown
}

type byNumber int

func (e byNumber) Error() string        { return "it failed" }
func (e byNumber) Is(target error) bool { return target == errDeclined && e == 402 }

type (
	promoted struct{ *byStatus }
	// byKind holds what it matches, and shows nothing of it.
	byKind struct{ kind error }
	byList struct{ errs []error }
	// byResponse answers from state that cannot be stored.
	byResponse struct {
		match    error
		response *http.Response
	}
	panicky struct{ cause error }
)

func (e *byKind) Error() string        { return "it failed" }
func (e *byKind) Is(target error) bool { return target == e.kind }

func (e byList) Error() string        { return "they failed" }
func (e byList) Is(target error) bool { return errors.Is(errors.Join(e.errs...), target) }

func (e *byResponse) Error() string { return "it failed" }
func (e *byResponse) Is(target error) bool {
	if e.response == nil {
		return target == errUnknown
	}
	return target == e.match
}

type byBody struct{ body func() int }

func (e *byBody) Error() string { return "it failed" }
func (e *byBody) Is(target error) bool {
	return e.body() == 402 && (target == errListed || target == errListedTyped || target == errListedChild)
}

func (e panicky) Error() string { return "it failed" }
func (e panicky) Unwrap() error { return e.cause }
func (e panicky) Is(error) bool { panic("no") }

func TestAStoredErrorAnswersAsItsIsMethodDid(t *testing.T) {
	hidden := &byHidden{status: 402, final: true, at: time.Now(), cause: io.EOF}
	hidden.detail.score = 0.5
	targets := []error{errDeclined, errUnknown, errListed, errListedTyped, errListedChild, io.EOF, byCode{code: "other", shown: true}}
	for name, err := range map[string]error{
		"an exported field":               &byStatus{Status: 402, Cause: io.EOF, At: time.Now()},
		"another value of it":             &byStatus{Status: 500},
		"unexported fields":               hidden,
		"other values of them":            &byHidden{status: 402},
		"a string in the message":         byCode{"card_declined", true},
		"another string":                  byCode{"other", true},
		"no struct":                       byNumber(402),
		"an embedded pointer":             promoted{&byStatus{Status: 402}},
		"a held sentinel":                 &byKind{errDeclined},
		"a held error that wraps one":     &byKind{fmt.Errorf("a: %w", errDeclined)},
		"a held list":                     byList{[]error{io.EOF, fmt.Errorf("a: %w", errDeclined)}},
		"a response":                      &byResponse{errDeclined, &http.Response{}},
		"a function and listed sentinels": &byBody{func() int { return 402 }},
		"a function that says no":         &byBody{func() int { return 500 }},
	} {
		once := stored(t, fmt.Errorf("wrapped: %w", err))
		twice := stored(t, errors.Join(once, errors.New("again")))
		for _, target := range targets {
			if want := errors.Is(err, target); errors.Is(once, target) != want || errors.Is(twice, target) != want {
				t.Errorf("%s: errors.Is(err, %q) is %v, but not once stored as %s", name, target, want, once.encode())
			}
		}
	}
}

func TestACopyThatLostStateSaysNoFalseYes(t *testing.T) {
	e := stored(t, byCode{code: "card_declined"})
	if errors.Is(e, errUnknown) || errors.Is(e, byCode{shown: true}) {
		t.Errorf("stored as %s, it matches what the original does not", e.encode())
	}
}

func TestACopyThatLostOtherStateStillMatchesItsOwnType(t *testing.T) {
	e := stored(t, &coded{Code: 1, Detail: "x", Retry: func() {}})
	if !errors.Is(e, &coded{Code: 1}) || errors.Is(e, &coded{Code: 2}) {
		t.Errorf("stored as %s", e.encode())
	}
}

func TestUnexportedStateTellsErrorsOfOneTextApart(t *testing.T) {
	e := stored(t, &byHidden{status: 1})
	if !errors.Is(e, &byHidden{status: 1}) || errors.Is(e, &byHidden{status: 2}) {
		t.Errorf("stored as %s", e.encode())
	}
}

func TestTextsThatTheMessageHidesAreNotStored(t *testing.T) {
	for _, err := range []error{byCode{code: "hunter2"}, &byKind{errors.New("hunter2")}, byList{[]error{plain{"hunter2"}}}} {
		if data := Capture(err).encode(); strings.Contains(string(data), "hunter2") {
			t.Errorf("stored as %s", data)
		}
	}
}

func TestAMatchIsNotACause(t *testing.T) {
	e := stored(t, &byBody{func() int { return 402 }})
	if !errors.Is(e, errListedTyped) || errors.As(e, new(*plain)) || errors.Is(e, errUnknown) {
		t.Errorf("stored as %s", e.encode())
	}
}

func TestMatchesNeedNoType(t *testing.T) {
	e := stored(t, &byKind{errDeclined})
	e.Type = "*example.com/absent.Error"
	if !errors.Is(e, errDeclined) || errors.Is(e, errUnknown) {
		t.Errorf("stored as %s", e.encode())
	}
}

func TestAnIsMethodThatPanicsLosesNoCause(t *testing.T) {
	if e := stored(t, panicky{io.EOF}); !errors.Is(e, io.EOF) || errors.Is(e, errDeclined) {
		t.Errorf("stored as %s", e.encode())
	}
}

// link returns a stored link of one of this package's types.
func link(t *testing.T, typ, rest string) *Error {
	t.Helper()
	name, pointer := strings.CutPrefix(typ, "*")
	if name = "github.com/sagagen/saga/internal/history." + name; pointer {
		name = "*" + name
	}
	e := new(Error)
	if err := json.Unmarshal(fmt.Appendf(nil, `{"type":%q,"message":"it failed",%s}`, name, rest), e); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestLinksOfEarlierReleasesAnswerAsTheyDid(t *testing.T) {
	old := link(t, "*byStatus", `"fields":{"Status":402}`)
	if errors.Is(old, errDeclined) || errors.Is(stored(t, old), errDeclined) {
		t.Error("a link with no mark was asked about a sentinel of another type")
	}
	if old := link(t, "*coded", `"fields":{"Code":1}`); !errors.Is(old, &coded{Code: 1}) {
		t.Error("a link with no mark was not asked about its own type")
	}
}

func TestATypeThatNoLongerFitsIsNotAsked(t *testing.T) {
	for state, want := range map[string]bool{
		`"hidden":{"code":"other"}`:                     true,
		`"hidden":{"code":"other"},"fields":{"Gone":0}`: true,
		`"hidden":{"oldName":"card_declined"}`:          false,
		`"hidden":{"code":402}`:                         false,
		`"fields":{"Code":"card_declined"}`:             false,
	} {
		if got := errors.Is(link(t, "byCode", `"ask":"any",`+state), errUnknown); got != want {
			t.Errorf("with %s, the answer is %v", state, got)
		}
	}
}

func TestALinkThatIsCutAgainIsNoLongerAsked(t *testing.T) {
	e := link(t, "byCode", `"ask":"any","hidden":{"code":"`+strings.Repeat("x", MaxError)+`"}`)
	if !errors.Is(e, errUnknown) || errors.Is(stored(t, e), errUnknown) {
		t.Error("a copy was asked although its state had been dropped")
	}
}

// The program never puts a pruned in an interface, so the linker drops its methods.
type pruned struct{ Status int }

func (*pruned) Error() string { return "it failed" }
func (*pruned) Is(error) bool { return true }

var onlyAllocated *pruned

func TestATypeWhoseMethodsWereNotLinkedIsNotAsked(t *testing.T) {
	onlyAllocated = new(pruned)
	if errors.Is(link(t, "*pruned", `"ask":"any"`), errDeclined) {
		t.Error("it matched")
	}
}
