package dashboard

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// cookiePrefix begins the name of a session's cookie. The rest is random: cookies ignore ports, so two dashboards on one host
	// would overwrite each other's if they used one name.
	cookiePrefix  = "saga_session_"
	sessionLength = 12 * time.Hour
	// storePatience is how long a sign-in or a sign-out waits for the database.
	storePatience = 5 * time.Second
)

// session is what a cookie stands for. The cookie is signed with the token, so it gives what that token gives now, and ends with it.
type session struct {
	token *userToken
	key   string // random
	end   time.Time
	// isStored says that the session lasts only while the database has it. One that the database would not take can only look,
	// since no other process would learn of its end.
	isStored bool
	// isForReadOnly says that a read-only dashboard began it. Such a session and any other are not good in each other's place.
	isForReadOnly bool
}

func (n *session) cookieName() string { return cookiePrefix + n.key }

func (n *session) cookieValue() string {
	facts := fmt.Sprintf("%d.%t", n.end.Unix(), n.isStored)
	mac := hmac.New(sha256.New, []byte(n.token.secret))
	mac.Write(fmt.Appendf(nil, "saga dashboard session %q %s %t", n.key, facts, n.isForReadOnly))
	return fmt.Sprintf("%s.%x", facts, mac.Sum(nil))
}

func (n *session) id() storage.SessionID { return sha256.Sum256([]byte(n.cookieValue())) }

func (n *session) user() User {
	if !n.isStored {
		return User{Name: n.token.user.Name}
	}
	return n.token.user
}

// readCookie returns nil unless the cookie was signed with one of the tokens, and its time is not over.
func (a *access) readCookie(c *http.Cookie) *session {
	key, isSession := strings.CutPrefix(c.Name, cookiePrefix)
	digits, rest, _ := strings.Cut(c.Value, ".")
	end, err := strconv.ParseInt(digits, 10, 64)
	if !isSession || err != nil || time.Now().Unix() >= end {
		return nil
	}
	for _, t := range a.tokens {
		n := &session{token: t, key: key, end: time.Unix(end, 0), isStored: strings.HasPrefix(rest, "true."), isForReadOnly: a.isReadOnly}
		if hmac.Equal([]byte(c.Value), []byte(n.cookieValue())) {
			return n
		}
	}
	return nil
}

// sessionsOf returns the request's live sessions. Its other cookies may be those of other dashboards, and are left alone.
func (s *server) sessionsOf(r *http.Request) (live []*session, err error) {
	for _, c := range r.Cookies() {
		n := s.readCookie(c)
		if n == nil {
			continue
		}
		isLive := !s.signedOut.has(n)
		if n.isStored {
			if isLive, err = s.sessionStore().HasSession(r.Context(), n.id()); err != nil {
				return nil, fmt.Errorf("look up the session: %w", err)
			}
		}
		if isLive {
			live = append(live, n)
		}
	}
	return live, nil
}

func (s *server) sessionStore() storage.Sessions {
	store, _ := s.admin.Client().(backed).Backend()
	return store
}

// beginSession succeeds even if the database takes no writes: its account may be read-only, or it may be what the person has come
// to look into.
func (s *server) beginSession(w http.ResponseWriter, r *http.Request, t *userToken) {
	ctx, cancel := context.WithTimeout(r.Context(), storePatience)
	defer cancel()
	n := &session{token: t, key: rand.Text(), end: time.Now().Add(sessionLength), isStored: true, isForReadOnly: s.isReadOnly}
	if err := s.sessionStore().BeginSession(ctx, n.id(), sessionLength); err != nil {
		n.isStored = false
		s.logger().WarnContext(ctx, "the database did not store a session, so it is read-only, and signing out will end it only in this process",
			"user", t.user.Name, "error", err)
	}
	setCookie(w, r, n.cookieName(), n.cookieValue(), int(sessionLength.Seconds()))
}

// endSessions ends those of the request. If one cannot be ended it keeps its cookie, so that the person can try again.
func (s *server) endSessions(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), storePatience)
	defer cancel()
	live, err := s.sessionsOf(r.WithContext(ctx))
	for _, n := range live {
		if !n.isStored {
			s.signedOut.add(n)
		} else if err := s.sessionStore().EndSession(ctx, n.id()); err != nil {
			return err
		}
		setCookie(w, r, n.cookieName(), "", -1)
	}
	return err
}

// setCookie gives the cookie no path, which makes it that of the folder where the dashboard is mounted. Behind a proxy that ends
// TLS, the form's origin tells that the browser uses it.
func setCookie(w http.ResponseWriter, r *http.Request, name, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// signedOut remembers the sessions that are not stored and were ended in this process, until their time is over.
type signedOut struct {
	mu   sync.Mutex
	ends map[string]time.Time // by key
}

func (o *signedOut) add(n *session) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ends == nil {
		o.ends = map[string]time.Time{}
	}
	maps.DeleteFunc(o.ends, func(_ string, end time.Time) bool { return end.Before(time.Now()) })
	o.ends[n.key] = n.end
}

func (o *signedOut) has(n *session) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, found := o.ends[n.key]
	return found
}
