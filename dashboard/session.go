package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	sessionCookie = "saga_session"
	sessionLength = 12 * time.Hour
)

// knows reports whether the request has the token, or a session that was begun with it.
func (a *access) knows(r *http.Request) bool {
	if a.token == "" {
		return !a.needsToken()
	}
	if a.isToken(bearer(r)) {
		return true
	}
	// Cookies ignore ports and nest by path, so other dashboards' can come too.
	return slices.ContainsFunc(r.CookiesNamed(sessionCookie), func(c *http.Cookie) bool {
		digits, _, _ := strings.Cut(c.Value, ".")
		end, err := strconv.ParseInt(digits, 10, 64)
		return err == nil && time.Now().Unix() < end && hmac.Equal([]byte(c.Value), []byte(a.session(end)))
	})
}

// bearer returns the token in a request's header, or "".
func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// isToken compares digests, so that its time tells nothing, not even the token's length.
func (a *access) isToken(given string) bool {
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(a.token))
	return hmac.Equal(got[:], want[:])
}

// session returns the cookie of a session that lasts until end. It is good in every process that has the same token.
func (a *access) session(end int64) string {
	digits := strconv.FormatInt(end, 10)
	mac := hmac.New(sha256.New, []byte(a.token))
	mac.Write([]byte("saga dashboard session until " + digits))
	return digits + "." + hex.EncodeToString(mac.Sum(nil))
}

// setSession gives the cookie no path, which makes it that of the folder where the dashboard is mounted.
func setSession(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: value, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

type signInView struct {
	Next  string // the page that was asked for
	Wrong bool
}

func (s *server) askForToken(w http.ResponseWriter, view signInView) error {
	return s.render(w, http.StatusUnauthorized, page{Template: "sign_in", Title: "Sign in", Bare: true, View: view})
}

func (s *server) signIn(w http.ResponseWriter, r *http.Request) error {
	next := r.PostFormValue("next")
	if isOnlyForWorkers := s.token == "" && s.needsToken(); isOnlyForWorkers || !s.isToken(r.PostFormValue("token")) {
		return s.askForToken(w, signInView{next, true})
	}
	setSession(w, r, s.session(time.Now().Add(sessionLength).Unix()), int(sessionLength.Seconds()))
	// Whatever next says, it leads to a page of the dashboard.
	name, rest, _ := strings.Cut(next, "?")
	query, err := url.ParseQuery(rest)
	if err != nil || !slices.ContainsFunc(pageRoutes(), func(r route) bool { return r.method == http.MethodGet && r.path == "/"+name && name != "" }) {
		return redirect(w, "./")
	}
	return redirect(w, address(name, query))
}

func (s *server) signOut(w http.ResponseWriter, r *http.Request) error {
	setSession(w, r, "", -1)
	return redirect(w, "./")
}
