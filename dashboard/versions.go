package dashboard

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

const (
	// defaultScan is how many of a version's ended instances are read unless a request asks for more, up to maxScan.
	defaultScan, maxScan = 10_000, 10_000_000
	// A move waits this many seconds for its answer, and at most as long as Admin.Move does.
	defaultMoveSeconds, maxMoveSeconds = 10, 30
)

// versionAction is something that an operator does to a version.
type versionAction struct {
	Name, Label, Effect string
	do                  func(*runtime.Admin, context.Context, string) error
}

var (
	closeVersion = &versionAction{"close", "Close", "Its workers begin no more runs of pinned workflows, and go on with those that they have. " +
		"If no other version is open, new runs wait.", (*runtime.Admin).CloseVersion}
	openVersion    = &versionAction{"open", "Open", "Its workers begin runs of pinned workflows again.", (*runtime.Admin).OpenVersion}
	versionActions = []*versionAction{closeVersion, openVersion}
)

var verdictTones = map[triage.Verdict]string{
	triage.NoWorker: "errored", triage.Needed: "running", triage.MayBeNeeded: "stuck", triage.Unchecked: "stuck", triage.CanStop: "complete", triage.Off: "waiting",
}

type versionsView struct {
	Current, Past []versionView
	Shortages     []shortageView
	Scan          int
}

// DeeperScan is the address of the page with a longer scan, or empty at the longest.
func (v versionsView) DeeperScan() string {
	if v.Scan == maxScan {
		return ""
	}
	return link("versions", "scan", min(max(10*v.Scan, defaultScan), maxScan))
}

type versionView struct {
	runtime.VersionInfo
	Verdict triage.Verdict
	Tone    string
	Reasons []needView
	Offer   *versionAction // nil if the user may not
	Move    string         // the address for moving its runs, or empty
}

type needView struct{ Text, Address string }

func (s *server) viewVersion(v runtime.VersionInfo) versionView {
	view := versionView{VersionInfo: v, Verdict: triage.Judge(v), Tone: verdictTones[triage.Judge(v)]}
	for _, n := range triage.Needs(v) {
		reason := needView{Text: n.Text()}
		if f := n.Filter(); f != nil {
			reason.Address = address("instances", format.Filter(*f))
		} else if n.Example != "" {
			reason.Address = link("instance", "id", n.Example)
		}
		view.Reasons = append(view.Reasons, reason)
	}
	switch {
	case !s.may("versions"):
	case v.Closed:
		view.Offer = openVersion
	default:
		view.Offer = closeVersion
	}
	switch {
	case !s.may("move"):
	case triage.Has(v, runtime.NeedUnfinished, runtime.NeedFailedRollbacks):
		view.Move = link("action", "version", v.Version, "do", "move", "all", 1)
	case triage.Has(v, runtime.NeedUndoable):
		view.Move = link("action", "version", v.Version, "status", runtime.StatusComplete, "do", "move", "all", 1)
	}
	return view
}

func (s *server) versionsPage(w http.ResponseWriter, r *http.Request) error {
	scan, err := parseNumber(r.Form, "scan", defaultScan, 0, maxScan)
	if err != nil {
		return err
	}
	report, err := s.admin.Versions(r.Context(), countLimit, scan)
	if err != nil {
		return err
	}
	view := versionsView{Scan: scan, Shortages: viewShortages(nil, runtime.VersionReport{Blocked: report.Blocked})}
	for _, v := range report.Versions {
		if triage.IsPast(v) {
			view.Past = append(view.Past, s.viewVersion(v))
		} else {
			view.Current = append(view.Current, s.viewVersion(v))
		}
	}
	return s.render(w, http.StatusOK, page{Template: "versions", Title: "Versions", Section: "versions", Live: scan <= defaultScan, View: view})
}

type versionOrder struct {
	*versionAction
	Version string
	Problem error
}

// actOnVersion asks for confirmation, or on a POST does the action.
func (s *server) actOnVersion(w http.ResponseWriter, r *http.Request) error {
	action, ok := lists.Find(versionActions, func(a *versionAction) bool { return a.Name == r.FormValue("do") })
	if !ok {
		return invalid("%.80q is not an action on a version", r.FormValue("do"))
	}
	o, status := versionOrder{versionAction: action, Version: r.FormValue("name")}, http.StatusOK
	if r.Method == http.MethodPost {
		if o.Problem = action.apply(r.Context(), s.admin, o.Version); o.Problem == nil {
			return redirect(w, "versions")
		}
		status = statusOf(o.Problem)
	}
	return s.render(w, status, page{Template: "confirm_version", Title: o.Label, Section: "versions", View: o})
}

// apply refuses a version that nothing has. A misspelt name would leave the real version as it is, and report a success.
func (a *versionAction) apply(ctx context.Context, admin *runtime.Admin, version string) error {
	report, err := admin.Versions(ctx, 1, 0)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(report.Versions, func(v runtime.VersionInfo) bool { return v.Version == version }) {
		return notFound("no live worker or instance has the version %.80q", version)
	}
	return a.do(admin, ctx, version)
}

func (a *versionAction) post(s *server, w http.ResponseWriter, r *http.Request) error {
	var request reasonRequest
	if err := readJSON(r, &request); err != nil {
		return err
	}
	version := r.URL.Query().Get("name")
	return answer(w, wire.VersionAction{Version: version, Action: a.Name}, a.apply(r.Context(), s.because(request.why()), version))
}

func (s *server) getVersions(w http.ResponseWriter, r *http.Request) error {
	limit, badLimit := parseNumber(r.URL.Query(), "limit", countLimit, 0, math.MaxInt32)
	scan, badScan := parseNumber(r.URL.Query(), "scan", defaultScan, 0, maxScan)
	if err := errors.Join(badLimit, badScan); err != nil {
		return err
	}
	report, err := s.admin.Versions(r.Context(), limit, scan)
	return answer(w, wire.NewVersions(report), err)
}

type moveRequest struct {
	orderRequest
	Version string `json:"version"`
}

func (s *server) postMove(w http.ResponseWriter, r *http.Request) error {
	seconds, err := parseNumber(r.URL.Query(), "wait_seconds", defaultMoveSeconds, 1, maxMoveSeconds)
	if err != nil {
		return err
	}
	return postAction(func(request moveRequest) (bulk.Action, error) {
		return bulk.Move(request.Version, time.Duration(seconds)*time.Second), nil
	})(s, w, r)
}
