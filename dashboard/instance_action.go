package dashboard

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"net/url"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

// shownHandlers is how many of an undo's handlers its question lists.
const shownHandlers = 200

// actionWords are what the pages say of an action on one instance.
type actionWords struct {
	Label, Effect string
	// Destructive says that it cannot be taken back, and so is confirmed first.
	Destructive bool
}

// stepWords are for the actions that can name one step.
var stepWords = map[string]actionWords{
	"undo":           {"Undo", "This step is rolled back, and the others stay as they are.", true},
	"retry-rollback": {"Retry rollback", "Its handler runs again now, with fresh retries and the same idempotency key. So does any other that has failed.", false},
	"skip-rollback":  {"Skip rollback", "This step will never be undone here: what it did stays done, and is yours to deal with. A rollback that it has held up goes on.", true},
}

func wordsFor(action string, isForStep bool) (actionWords, error) {
	if words, ok := stepWords[action]; ok && isForStep {
		return words, nil
	}
	op, err := findOperation(action)
	if err != nil {
		return actionWords{}, err
	}
	return actionWords{op.Label, op.Effect, op.Destructive}, nil
}

// question is the page that asks before an action on one instance, and says why one was not taken. All that the action needs is in
// its address and its form, so any process can carry out what another has asked about.
type question struct {
	actionWords
	Name     string
	Instance *instanceView
	Form     url.Values
	// Step and Count name the effect that the action is for, if it is for one.
	Step  string
	Count int
	// Plan has the handlers that an undo would call, and Versions those to which a move can go.
	Plan     []runtime.PlannedRollback
	Versions []string

	Problem error
	// IsClosed says that asking again would not help, so that the page has no button for it.
	IsClosed bool

	revision string // as the person has seen it
}

func (q *question) Address() string {
	pairs := []any{"id", q.Instance.ID, "do", q.Name, "revision", q.revision, "step", q.Step}
	if q.Count > 0 {
		pairs = append(pairs, "count", q.Count)
	}
	return link("action", pairs...)
}

func (q *question) Target() string   { return format.Call(q.Step, q.Count) }
func (q *question) HasChanged() bool { return errors.Is(q.Problem, runtime.ErrChanged) }

// IsRefused is false for an error that leaves it unknown whether the order was stored.
func (q *question) IsRefused() bool { return statusOf(q.Problem) < http.StatusInternalServerError }

func (q *question) ShownPlan() []runtime.PlannedRollback {
	return q.Plan[:min(len(q.Plan), shownHandlers)]
}

// actOnAny serves an action on one instance, or on many.
func (s *server) actOnAny(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Query().Has("id") {
		return s.actOnInstance(w, r)
	}
	return s.act(w, r)
}

// actOnInstance asks for confirmation where that is needed and missing, and otherwise takes the action.
func (s *server) actOnInstance(w http.ResponseWriter, r *http.Request) error {
	q, err := s.readQuestion(r)
	if err != nil {
		return err
	}
	isConfirmed := r.Method == http.MethodPost && (!q.Destructive || r.PostFormValue("confirmed") != "")
	if isConfirmed {
		// The instance's page shows a move that is pending.
		if q.Problem = s.carryOut(r, q); q.Problem == nil || errors.Is(q.Problem, runtime.ErrMovePending) {
			if q.Name == "delete" {
				return redirect(w, "instances")
			}
			return redirect(w, link("instance", "id", q.Instance.ID))
		}
		if now, err := s.readRun(r, 0); err == nil {
			q.Instance = now
		}
		if q.HasChanged() && q.isAsIntended() {
			return redirect(w, link("instance", "id", q.Instance.ID))
		}
	}
	if err := s.prepareQuestion(r, q); err != nil {
		return err
	}
	status := http.StatusOK
	if isConfirmed {
		status = statusOf(q.Problem)
	} else if q.HasChanged() {
		status = http.StatusConflict
	}
	return s.render(w, status, page{Template: "question", Title: q.Label, Section: "instances", View: q})
}

func (s *server) readQuestion(r *http.Request) (q *question, err error) {
	q = &question{Name: r.FormValue("do"), Form: r.Form, revision: r.FormValue("revision")}
	if _, takesStep := stepWords[q.Name]; takesStep {
		q.Step = r.FormValue("step")
	}
	if q.Count, err = parseNumber(r.Form, "count", 0, 1, math.MaxInt32); err != nil {
		return nil, err
	}
	if q.actionWords, err = wordsFor(q.Name, q.Step != ""); err != nil {
		return nil, err
	}
	q.Instance, err = s.readRun(r, 0)
	return q, err
}

// isAsIntended reports whether a pause or a resumption finds the instance as it would have left it, as the second of two does.
func (q *question) isAsIntended() bool {
	status := q.Instance.Status
	isHalted := status == runtime.StatusPaused || status == runtime.StatusStuck || status.Ended()
	return q.Name == "pause" && status == runtime.StatusPaused || q.Name == "resume" && !isHalted
}

func (s *server) carryOut(r *http.Request, q *question) error {
	action, err := q.action()
	if err = cmp.Or(q.objection(), err); err != nil {
		return err
	}
	return action.Do(s.admin.IfUnchanged(q.revision), r.Context(), q.Instance.ID)
}

// objection returns what speaks against the action before it is tried.
func (q *question) objection() error {
	if q.revision != "" && q.revision != q.Instance.Revision {
		return runtime.ErrChanged
	}
	if why := q.Instance.whyCancelIsMoot(); why != "" && q.Name == "cancel" {
		return refusal(http.StatusConflict, "A cancellation would change nothing: %s.", why)
	}
	return nil
}

func (q *question) action() (_ bulk.Action, err error) {
	name, args := q.Name, bulk.Args{Step: q.Step, Count: q.Count, Reason: q.Form.Get("reason"), Force: q.Form.Get("force") != ""}
	switch name {
	case "skip-rollback":
		if _, err = skipAction(args.Reason); q.Step != "" {
			name = "skip"
		}
	case "restart":
		args.Step = q.Form.Get("from_step")
		args.Count, err = parseNumber(q.Form, "from_count", 1, 1, math.MaxInt32)
	case "move":
		if args.To, args.Patience = q.Form.Get("to"), formWait; args.To == "" {
			err = invalid("choose the version that is to take over")
		}
	}
	if err != nil {
		return bulk.Action{}, err
	}
	return bulk.Named(name, args)
}

// prepareQuestion finds what the page says beforehand. A question that came with no target or no revision takes the present ones.
func (s *server) prepareQuestion(r *http.Request, q *question) error {
	q.revision = cmp.Or(q.revision, q.Instance.Revision)
	objection := q.objection()
	switch {
	case objection != nil || q.HasChanged():
	case q.Name == "undo":
		q.Plan, objection = s.admin.IfUnchanged(q.revision).PlanUndo(r.Context(), q.Instance.ID, q.Step, q.Count)
	case q.Name == "skip-rollback" && q.Step == "":
		objection = q.chooseSkipped()
	case q.Name == "move":
		return s.findVersions(r, q)
	}
	if objection != nil && statusOf(objection) >= http.StatusInternalServerError {
		return objection
	}
	q.Problem, q.IsClosed = cmp.Or(q.Problem, objection), objection != nil || q.HasChanged()
	return nil
}

// chooseSkipped names the step for a skip that has come with none, if only one can be meant.
func (q *question) chooseSkipped() error {
	var failing []runtime.Effect
	for i, e := range q.Instance.Effects {
		if q.Instance.Detail(i).CanRetry {
			failing = append(failing, e)
		}
	}
	if len(failing) != 1 {
		return refusal(http.StatusConflict, "A skip is for one step. Choose it on the instance's page.")
	}
	q.Step, q.Count, q.actionWords = failing[0].Step, failing[0].Count, stepWords[q.Name]
	return nil
}

// findVersions lists the live versions but for the instance's own. A run that is on its way to another can be moved to its own,
// which calls that off.
func (s *server) findVersions(r *http.Request, q *question) error {
	i := q.Instance
	if i.MovingTo != "" {
		q.Versions = []string{i.Version}
	}
	workers, err := s.admin.Workers(r.Context())
	q.Versions = append(q.Versions, lists.Filter(census.Versions(workers, i.Workflow), func(version string) bool { return version != i.Version })...)
	q.IsClosed = len(q.Versions) == 0
	return err
}
