package dashboard

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type signInView struct {
	Next  string // the page that was asked for
	Wrong bool
}

// hasSignIn reports whether a person who is not known is asked for a token.
func (a *access) hasSignIn() bool { return len(a.tokens) > 0 || a.needsToken && a.identify == nil }

func (s *server) askForToken(w http.ResponseWriter, status int, view signInView) error {
	return s.render(w, status, page{Template: "sign_in", Title: "Sign in", Bare: true, View: view})
}

// signInPage is for a bookmark or a reload, and for changing to another token.
func (s *server) signInPage(w http.ResponseWriter, _ *http.Request) error {
	if !s.hasSignIn() {
		return redirect(w, "./")
	}
	return s.askForToken(w, http.StatusOK, signInView{})
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) error {
	next, t := r.PostFormValue("next"), s.tokenOf(r.PostFormValue("token"))
	switch {
	case !s.hasSignIn():
		return redirect(w, "./")
	case t == nil:
		return s.askForToken(w, http.StatusUnauthorized, signInView{next, true})
	}
	// With two sessions, the browser would choose who the person is.
	if err := s.endSessions(w, r); err != nil {
		return stillSignedIn(err)
	}
	s.beginSession(w, r, t)
	// Whatever next says, it leads to a page of the dashboard.
	name, rest, _ := strings.Cut(next, "?")
	query, err := url.ParseQuery(rest)
	isNext := func(to route) bool { return to.method == http.MethodGet && !to.public && to.path == "/"+name }
	if err != nil || name == "" || !slices.ContainsFunc(pageRoutes(), isNext) {
		return redirect(w, "./")
	}
	return redirect(w, address(name, query))
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := s.endSessions(w, r); err != nil {
		return stillSignedIn(err)
	}
	return redirect(w, "./")
}

func stillSignedIn(err error) error {
	return refusal(http.StatusServiceUnavailable, "you may still be signed in, since the database did not end your session; try again: %v", err)
}
