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

// sessionOf returns the token with which the request's session was begun, or nil.
func (a *access) sessionOf(r *http.Request) *userToken {
	// Cookies ignore ports and nest by path, so other dashboards' can come too.
	for _, c := range r.CookiesNamed(sessionCookie) {
		digits, _, _ := strings.Cut(c.Value, ".")
		end, err := strconv.ParseInt(digits, 10, 64)
		for _, t := range a.tokens {
			if err == nil && time.Now().Unix() < end && hmac.Equal([]byte(c.Value), []byte(t.session(end))) {
				return t
			}
		}
	}
	return nil
}

// session returns the cookie of a session that lasts until end. It is good in every process that has the same token.
func (t *userToken) session(end int64) string {
	digits := strconv.FormatInt(end, 10)
	mac := hmac.New(sha256.New, []byte(t.secret))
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
	t := s.tokenOf(r.PostFormValue("token"))
	if t == nil {
		return s.askForToken(w, signInView{next, true})
	}
	setSession(w, r, t.session(time.Now().Add(sessionLength).Unix()), int(sessionLength.Seconds()))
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
