package dashboard

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// namedTargets is how many of the instances a confirmation names.
const namedTargets = 8

// orderParameters are those of a question's address, besides the list's.
var orderParameters = []string{"do", "all", "force", "part", "undo_step", "to"}

// order is an operation and the instances that it is for: those that were ticked, or all that match a filter. Its question has an
// address, and its form names the very instances that it counts. So any process can carry out what another has asked about.
type order struct {
	*operation
	*bulk.Selection
	Form       url.Values
	Everything bool
	Chips      url.Values // the filter
	Problem    error

	// Changed counts the ticked instances that are no longer as the list showed them. IsCut says that more match than a form holds.
	Changed int
	IsCut   bool
	Preview *wire.UndoPreview
	// Versions are those to which a move can go.
	Versions []string
	// Key makes two submissions of one form the same job.
	Key, Encoded string

	query url.Values
}

func (o *order) Named() []bulk.Target { return o.Targets[:min(len(o.Targets), namedTargets)] }
func (o *order) Unnamed() int         { return len(o.Targets) - len(o.Named()) }
func (o *order) Address() string      { return address("action", o.query) }
func (o *order) Args() bulk.Args      { return o.Action.Args }

// With returns the address of the same question with other options, given as to parameters.
func (o *order) With(pairs ...any) string {
	return address("action", without(o.query, "force", "part", "undo_step"), parameters(pairs...))
}

// Back leads to the list as it was left.
func (o *order) Back() string { return address("instances", without(o.query, orderParameters...)) }

// act asks about an action on many instances, or begins it once that is confirmed.
func (s *server) act(w http.ResponseWriter, r *http.Request) error {
	query, err := readListQuery(r, orderParameters...)
	if err != nil {
		return err
	}
	if !query.Has("do") {
		return redirect(w, address("instances", without(query, orderParameters...)))
	}
	op, err := findOperation(query.Get("do"))
	if err != nil {
		return err
	}
	f, err := parseFilter(query)
	if err != nil {
		return err
	}
	action, badOption := op.action(query, r.PostForm)
	o := &order{operation: op, Form: r.Form, Everything: query.Get("all") != "", Chips: format.Filter(f), Key: rand.Text(), query: query}
	if r.Method == http.MethodPost && r.PostForm.Has("targets") {
		targets, err := decodeTargets(r.PostForm.Get("targets"))
		if err != nil {
			return err
		}
		if o.Selection, o.Key = bulk.Pick(s.admin, targets, action), r.PostForm.Get("key"); o.Everything {
			o.Filter = &f
		}
		var id string
		if id, o.Problem = s.confirm(r, o, badOption); o.Problem == nil {
			return redirect(w, link("job", "id", id))
		}
	} else if err := s.findTargets(r, o, f, action); err != nil {
		return err
	}
	return s.ask(w, r, o)
}

func (s *server) confirm(r *http.Request, o *order, badOption error) (job string, err error) {
	rate, badRate := parseNumber(r.PostForm, "rate", 0, 1, 1_000_000)
	if err := errors.Join(badOption, badRate); err != nil {
		return "", err
	}
	options := bulk.Options{By: s.user.Name, Reason: strings.TrimSpace(r.PostForm.Get("reason")), Rate: float64(rate)}
	return s.runJob(r.Context(), func(jobs *bulk.Jobs) (*bulk.Runner, error) {
		return jobs.Begin(r.Context(), o.Selection, options, o.Key)
	})
}

func (s *server) findTargets(r *http.Request, o *order, f runtime.Filter, action bulk.Action) (err error) {
	if o.Everything {
		o.Selection, o.IsCut, err = bulk.SelectUpTo(r.Context(), s.admin, f, action, maxTargets)
		return err
	}
	ticked, err := parseTicks(o.query["ticked"])
	if err == nil {
		o.Selection, o.Changed, err = bulk.Review(r.Context(), s.admin, ticked, action)
	}
	return err
}

func (s *server) ask(w http.ResponseWriter, r *http.Request, o *order) (err error) {
	var n int
	if o.Encoded, n = encodeTargets(o.Targets); n < len(o.Targets) {
		o.Targets, o.IsCut = o.Targets[:n], true
	}
	if o.isMove() {
		o.Versions, err = s.findDestinations(r, o.Chips)
	} else {
		o.Preview, err = inspect.Preview(r.Context(), s.admin, o.Selection)
	}
	if err != nil {
		return err
	}
	status := http.StatusOK
	if o.Problem != nil {
		status = statusOf(o.Problem)
	}
	return s.render(w, status, page{Template: "confirm", Title: o.Label, Section: "instances", View: o})
}

// findDestinations lists the live versions, but for the one that the instances are known to have.
func (s *server) findDestinations(r *http.Request, filter url.Values) ([]string, error) {
	workers, err := s.admin.Workers(r.Context())
	return lists.Filter(census.Versions(workers, filter.Get("workflow")), func(version string) bool { return version != filter.Get("version") }), err
}

// without returns a query less some parameters.
func without(q url.Values, names ...string) url.Values {
	rest := url.Values{}
	for name, values := range q {
		if !slices.Contains(names, name) {
			rest[name] = values
		}
	}
	return rest
}
