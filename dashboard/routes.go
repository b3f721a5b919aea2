package dashboard

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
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

// handler answers a request, unless it returns an error.
type handler func(*server, http.ResponseWriter, *http.Request) error

// route is one method on one path. No path holds an id: clients and proxies tidy slashes and dots out of paths, and
// leave queries alone. All pages are in one folder, so that they can link to each other without knowing where that is.
type route struct {
	method, path string
	serve        handler
	// parameters are those that the query may have in the API, where a misspelt filter must not match everything.
	parameters []string
	// public says that the route needs no token, and changes nothing in the store but sessions.
	public bool
	// isForWorkers says that a token which is limited to queues may use the route.
	isForWorkers bool
}

var routes = slices.Concat(apiRoutes(), workerRoutes(), pageRoutes(), assetRoutes())

func pageRoutes() []route {
	return []route{
		{method: http.MethodGet, path: "/", serve: (*server).overviewPage},
		{method: http.MethodGet, path: "/instances", serve: (*server).listPage},
		{method: http.MethodGet, path: "/instance", serve: (*server).instancePage},
		{method: http.MethodGet, path: "/effects", serve: (*server).effectsPage},
		{method: http.MethodGet, path: "/states", serve: (*server).statesPage},
		{method: http.MethodGet, path: "/history", serve: (*server).historyPage},
		{method: http.MethodGet, path: "/workflows", serve: (*server).workflowsPage},
		{method: http.MethodGet, path: "/workflow", serve: (*server).workflowPage},
		{method: http.MethodGet, path: "/queues", serve: (*server).queuesPage},
		{method: http.MethodGet, path: "/versions", serve: (*server).versionsPage},
		{method: http.MethodGet, path: "/version", serve: (*server).actOnVersion},
		{method: http.MethodPost, path: "/version", serve: (*server).actOnVersion},
		{method: http.MethodGet, path: "/schedules", serve: (*server).schedulesPage},
		{method: http.MethodGet, path: "/schedule", serve: (*server).actOnSchedule},
		{method: http.MethodPost, path: "/schedule", serve: (*server).actOnSchedule},
		{method: http.MethodGet, path: "/start", serve: (*server).startForm},
		{method: http.MethodPost, path: "/start", serve: (*server).startForm},
		{method: http.MethodGet, path: "/send", serve: (*server).sendForm},
		{method: http.MethodPost, path: "/send", serve: (*server).sendForm},
		{method: http.MethodGet, path: "/call", serve: (*server).callForm},
		{method: http.MethodPost, path: "/call", serve: (*server).callForm},
		{method: http.MethodGet, path: "/action", serve: (*server).actOnAny},
		{method: http.MethodPost, path: "/action", serve: (*server).actOnAny},
		{method: http.MethodGet, path: "/jobs", serve: (*server).jobsPage},
		{method: http.MethodGet, path: "/job", serve: (*server).jobPage},
		{method: http.MethodPost, path: "/stop", serve: (*server).stopJob},
		{method: http.MethodGet, path: "/sign-in", serve: (*server).signInPage, public: true},
		{method: http.MethodPost, path: "/finish", serve: (*server).finishJob},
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
	r.URL = &url.URL{Path: s.ownPath(r), RawQuery: r.URL.RawQuery}
	switch err := s.checkHost(r); {
	case err != nil:
		s.fail(w, r, err)
	case r.URL.Path == "":
		_ = redirect(w, "./"+path.Base(askedPath(r))+"/") // relative links work only below the final slash
	case !s.hasPath(r.URL.Path):
		s.fail(w, r, notFound("there is nothing at %.200q", r.URL.Path))
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// addRoutes fills the mux. Each path also gets a pattern with no method, since the mux's own refusal is plain text.
func (s *server) addRoutes() {
	pattern := func(path string) string {
		if path == "/" {
			return "/{$}"
		}
		return path
	}
	allowed := map[string][]string{}
	for _, to := range routes {
		allowed[to.path] = append(allowed[to.path], to.method)
		s.mux.HandleFunc(to.method+" "+pattern(to.path), func(w http.ResponseWriter, r *http.Request) {
			if own, err := s.admit(r, &to); err != nil {
				s.fail(w, r, err)
			} else if err := own.follow(w, r, &to); err != nil {
				own.fail(w, r, err)
			}
		})
	}
	for path, methods := range allowed {
		s.mux.HandleFunc(pattern(path), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			s.fail(w, r, refusal(http.StatusMethodNotAllowed, "%s takes only %s", path, strings.Join(methods, " and ")))
		})
	}
}

// hasPath reports whether some route has exactly this path. The mux would redirect a path with dots or double slashes
// to a location that has lost the dashboard's prefix, so such a path counts as unknown.
func (s *server) hasPath(own string) bool {
	_, pattern := s.mux.Handler(&http.Request{URL: &url.URL{Path: own}})
	return pattern != "" && own == path.Clean(own)
}

// follow makes the checks that all routes share, and then serves a request that has been admitted.
func (s *server) follow(w http.ResponseWriter, r *http.Request, to *route) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return invalid("the query is malformed: %v", err)
	}
	if !inAPI(r) {
		if err := r.ParseForm(); err != nil {
			return unreadable(err)
		}
	}
	if to.public {
		return to.serve(s, w, r)
	}
	if err := s.permitRoute(to, r); err != nil {
		return err
	}
	if !inAPI(r) {
		s.admin = s.because(strings.TrimSpace(r.PostForm.Get("reason")))
	} else if err := to.checkQuery(query); err != nil {
		return err
	}
	return to.serve(s, w, r)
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
