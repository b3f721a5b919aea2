package dashboard

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// namedTargets is how many of the instances a confirmation names.
const namedTargets = 8

// order is an operation and the instances that it is for: one, those that were ticked, or all that match a filter.
// It lives in the form alone, so any process can carry out what another has asked to confirm.
type order struct {
	*operation
	Form    url.Values
	Single  bool
	IDs     []string
	Ticked  []string   // IDs as a form holds them: escaped, since a browser changes line breaks and what is not UTF-8
	Filter  url.Values // without the bound that Address adds
	Address string     // of the confirmation
	Back    string
	Problem error
	// Versions are those to which a move can go.
	Versions []string

	selection *bulk.Selection // nil unless the order is for all that match a filter
}

func (o *order) Everything() bool { return o.selection != nil }
func (o *order) Named() []string  { return o.IDs[:min(len(o.IDs), namedTargets)] }
func (o *order) Unnamed() int     { return len(o.IDs) - len(o.Named()) }

// act asks for confirmation where that is needed and missing, and otherwise carries out the order.
func (s *server) act(w http.ResponseWriter, r *http.Request) error {
	if s.readOnly {
		return errReadOnly
	}
	op, err := findOperation(r.FormValue("do"))
	if err != nil {
		return err
	}
	action, badOption := op.action(r.Form)
	o := &order{operation: op, Form: r.Form}
	if err := s.findTargets(r, o, action); err != nil {
		return err
	}
	if op.isMove() {
		if err := s.findDestinations(r, o); err != nil {
			return err
		}
	}
	confirmed, badCount := parseNumber(r.PostForm, "confirmed", 0, 0, math.MaxInt32)
	rate, badRate := parseNumber(r.PostForm, "rate", 0, 1, 1_000_000)
	switch o.Problem = errors.Join(badOption, badCount, badRate); {
	case r.Method != http.MethodPost, confirmed == 0 && (op.Destructive || !o.Single), len(o.IDs) == 0:
		o.Problem = nil
	case o.Problem != nil:
	case op.Destructive && len(o.IDs) > confirmed:
		o.Problem = refusal(http.StatusConflict, "Nothing was done: you confirmed %s, and now %s match.", format.Plural(confirmed, "instance"), format.Number(len(o.IDs)))
	case o.Single:
		// The instance's page shows a move that is pending.
		if o.Problem = action.Do(s.admin, r.Context(), o.IDs[0]); o.Problem == nil || errors.Is(o.Problem, runtime.ErrMovePending) {
			if op.Name == "delete" {
				return redirect(w, "instances")
			}
			return redirect(w, o.Back)
		}
	default:
		selection, options := o.selection, bulk.Options{Rate: float64(rate)}
		if !o.Everything() {
			selection, options = bulk.Pick(s.admin, lists.Map(o.IDs, func(id string) bulk.Target { return bulk.Target{ID: id} }), action), bulk.Options{Concurrency: 1}
		}
		var j *job
		if j, o.Problem = s.jobs.start(r.Context(), o, selection, options); o.Problem == nil {
			return redirect(w, link("job", "id", j.ID))
		}
	}
	status := http.StatusOK
	if o.Problem != nil {
		status = statusOf(o.Problem)
	}
	return s.render(w, status, page{Template: "confirm", Title: op.Label, Section: "instances", View: o})
}

func (s *server) findTargets(r *http.Request, o *order, action bulk.Action) error {
	if o.Single = r.URL.Query().Has("id"); o.Single {
		o.IDs, o.Address, o.Back = []string{idOf(r)}, link("action", "id", idOf(r), "do", o.Name), link("instance", "id", idOf(r))
		return nil
	}
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		return err
	}
	filter := format.Filter(f)
	o.Back, o.Address = address("instances", filter), address("action", filter, parameters("do", o.Name))
	if r.FormValue("all") == "" {
		return o.takeTicked(r.PostForm["ticked"])
	}
	// What is started while a person reads the confirmation is not part of what they confirm.
	bound, err := parseTime(r.URL.Query(), "bound")
	if err == nil && bound.IsZero() {
		bound, err = s.afterNewest(r.Context(), f)
	}
	if err != nil {
		return err
	}
	if f.Until.IsZero() || bound.Before(f.Until) {
		f.Until = bound
	}
	if o.selection, err = bulk.Select(r.Context(), s.admin, f, action); err != nil {
		return err
	}
	o.IDs, o.Filter = o.selection.IDs(), filter
	o.Address = address("action", filter, parameters("do", o.Name, "all", 1, "bound", bound.UTC().Format(time.RFC3339Nano)))
	return nil
}

// findDestinations lists the live versions, but for the one that the instances are known to have. A run that is on its way to
// another can be moved to its own, which calls that off.
func (s *server) findDestinations(r *http.Request, o *order) error {
	workflow, own := r.URL.Query().Get("workflow"), r.URL.Query().Get("version")
	if o.Single {
		i, err := s.admin.Client().Describe(r.Context(), o.IDs[0])
		if err != nil {
			return err
		}
		if workflow, own = i.Workflow, i.Version; i.MovingTo != "" {
			o.Versions = []string{own}
		}
	}
	workers, err := s.admin.Workers(r.Context())
	o.Versions = append(o.Versions, lists.Filter(census.Versions(workers, workflow), func(version string) bool { return version != own })...)
	return err
}

func (o *order) takeTicked(ticked []string) error {
	if len(ticked) > listLength {
		return invalid("%s are ticked, and a page has only %d", format.Plural(len(ticked), "instance"), listLength)
	}
	for _, escaped := range ticked {
		id, err := url.QueryUnescape(escaped)
		if err != nil {
			return invalid("%.80q is not an escaped id", escaped)
		}
		if !slices.Contains(o.IDs, id) {
			o.IDs, o.Ticked = append(o.IDs, id), append(o.Ticked, escaped)
		}
	}
	return nil
}

// afterNewest returns a time just after the creation of the newest instance that matches, whatever this process's clock says.
func (s *server) afterNewest(ctx context.Context, f runtime.Filter) (time.Time, error) {
	newest, err := s.admin.List(ctx, f, "", 1)
	if err != nil || len(newest.Instances) == 0 {
		return time.Now(), err
	}
	return newest.Instances[0].Created.Add(time.Microsecond), nil
}
