package dashboard

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	apiRoot = "/api/v1"
	// maxBody has room for the largest payload and what goes around it.
	maxBody = 5 << 20

	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// route is one method on one path. No path holds an id: clients and proxies tidy slashes and dots out of paths, and
// leave queries alone. All pages are in one folder, so that they can link to each other without knowing where that is.
type route struct {
	method, path string
	serve        func(*server, http.ResponseWriter, *http.Request) error
	// parameters are those that the query may have in the API, where a misspelt filter must not match everything.
	parameters []string
	// public says that the route needs no token, and changes nothing in the store.
	public bool
}

var routes = slices.Concat(apiRoutes(), pageRoutes(), assetRoutes())

func pageRoutes() []route {
	return []route{
		{method: http.MethodGet, path: "/", serve: (*server).overviewPage},
		{method: http.MethodGet, path: "/instances", serve: (*server).listPage},
		{method: http.MethodGet, path: "/instance", serve: (*server).instancePage},
		{method: http.MethodGet, path: "/states", serve: (*server).statesPage},
		{method: http.MethodGet, path: "/history", serve: (*server).historyPage},
		{method: http.MethodGet, path: "/workflows", serve: (*server).workflowsPage},
		{method: http.MethodGet, path: "/workflow", serve: (*server).workflowPage},
		{method: http.MethodGet, path: "/schedules", serve: (*server).schedulesPage},
		{method: http.MethodGet, path: "/schedule", serve: (*server).actOnSchedule},
		{method: http.MethodPost, path: "/schedule", serve: (*server).actOnSchedule},
		{method: http.MethodGet, path: "/start", serve: (*server).startForm},
		{method: http.MethodPost, path: "/start", serve: (*server).startForm},
		{method: http.MethodGet, path: "/send", serve: (*server).sendForm},
		{method: http.MethodPost, path: "/send", serve: (*server).sendForm},
		{method: http.MethodGet, path: "/action", serve: (*server).act},
		{method: http.MethodPost, path: "/action", serve: (*server).act},
		{method: http.MethodGet, path: "/jobs", serve: (*server).jobsPage},
		{method: http.MethodGet, path: "/job", serve: (*server).jobPage},
		{method: http.MethodPost, path: "/stop", serve: (*server).stopJob},
		{method: http.MethodPost, path: "/sign-in", serve: (*server).signIn, public: true},
		{method: http.MethodPost, path: "/sign-out", serve: (*server).signOut, public: true},
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")

	r = r.WithContext(r.Context()) // a copy, since the caller's must not change
	r.Body = http.MaxBytesReader(w, cmp.Or[io.ReadCloser](r.Body, http.NoBody), maxBody)
	r.URL = &url.URL{Path: ownPath(r), RawQuery: r.URL.RawQuery}
	if err := s.route(w, r); err != nil {
		s.fail(w, r, err)
	}
}

func (s *server) route(w http.ResponseWriter, r *http.Request) error {
	if err := s.checkHost(r); err != nil {
		return err
	}
	if r.URL.Path == "" {
		return addSlash(w, r)
	}
	found, err := findRoute(w, r)
	if err != nil {
		return err
	}
	if err := s.admit(r, found); err != nil {
		return err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return invalid("the query is malformed: %v", err)
	}
	if inAPI(r) {
		if err := found.checkQuery(query); err != nil {
			return err
		}
	} else if err := r.ParseForm(); err != nil {
		return unreadable(err)
	}
	return found.serve(s, w, r)
}

func findRoute(w http.ResponseWriter, r *http.Request) (*route, error) {
	var allowed []string
	for i, candidate := range routes {
		if candidate.path != r.URL.Path {
			continue
		}
		if candidate.method == r.Method || candidate.method == http.MethodGet && r.Method == http.MethodHead {
			return &routes[i], nil
		}
		allowed = append(allowed, candidate.method)
	}
	if allowed == nil {
		return nil, notFound("there is nothing at %.200q", r.URL.Path)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, refusal(http.StatusMethodNotAllowed, "%s takes only %s", r.URL.Path, strings.Join(allowed, " and "))
}

func (r *route) checkQuery(query url.Values) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(r.parameters, name) {
			return invalid("%.80q is not a parameter of %s %s, which has %q", name, r.method, r.path, r.parameters)
		}
		if len(query[name]) > 1 && !slices.Contains(repeatable, name) {
			return invalid("the parameter %s is given more than once", name)
		}
	}
	return nil
}

func inAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

// redirect leaves the location relative. http.Redirect would resolve it against a path that has lost its prefix.
func redirect(w http.ResponseWriter, location string) error {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
	return nil
}
