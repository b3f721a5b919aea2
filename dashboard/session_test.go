package dashboard_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/storage/hub"
	"github.com/sagagen/saga/internal/storage/memory"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
)

const adaToken = "the-token-of-ada"

var (
	ada      = dashboard.User{Name: "ada", May: dashboard.Actions()}
	unlogged = dashboard.WithLogger(slog.New(slog.DiscardHandler))
)

// signedIn signs the visitor in, and returns a copy of the cookie.
func signedIn(v *visitor, token string) string {
	v.t.Helper()
	v.open("sign-in").click("Sign in", "token", token).is(http.StatusOK)
	cookies := v.jar.Cookies(v.base)
	if len(cookies) != 1 {
		v.t.Fatalf("the cookies are %v, want one", cookies)
	}
	return cookies[0].String()
}

// withCookie opens the first page in a browser that has nothing but the cookie.
func (v *visitor) withCookie(cookie string) *page {
	return visit(v.t, v.handler, home).ask(http.MethodGet, "", "", "Cookie", cookie)
}

// writesWith tries an action that finds no instance, and so answers 404 if it is allowed.
func (v *visitor) writesWith(cookie string) *page {
	return visit(v.t, v.handler, home).ask(http.MethodPost, "api/v1/instance/pause?id=none", "", "Cookie", cookie)
}

func TestSigningOutEndsTheSessionInEveryProcess(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		process := func() *visitor {
			return visit(t, dashboard.New(runtime.NewAdmin(testdb.Open(t, source)), dashboard.WithToken(token)), home)
		}
		first, second := process(), process()
		cookie, colleagues := signedIn(first, token), signedIn(second, token)
		second.writesWith(cookie).is(http.StatusNotFound)
		first.open("").clickIn("header", "Sign out").is(http.StatusUnauthorized)
		for _, v := range []*visitor{first, second, process()} {
			v.withCookie(cookie).is(http.StatusUnauthorized)
			v.writesWith(cookie).is(http.StatusUnauthorized)
			v.writesWith(colleagues).is(http.StatusNotFound)
		}
	})
}

func TestACookieGivesWhatItsTokenGivesNow(t *testing.T) {
	withSite(t, func(s *site) {
		full := s.with(dashboard.WithUserToken(adaToken, ada))
		cookie := signedIn(full, adaToken)
		full.writesWith(cookie).is(http.StatusNotFound)
		s.with(dashboard.WithUserToken(adaToken, dashboard.User{Name: "ada"}), dashboard.WithToken(token)).writesWith(cookie).is(http.StatusForbidden)
		s.with(dashboard.WithUserToken("a new token", ada), dashboard.WithToken(token)).withCookie(cookie).is(http.StatusUnauthorized)
		for _, edited := range []string{strings.Replace(cookie, "=", "=1", 1), strings.Replace(cookie, "=", "X=", 1), strings.Replace(cookie, "true", "false", 1)} {
			full.withCookie(edited).is(http.StatusUnauthorized)
		}
		full.withCookie(signedIn(s.with(dashboard.WithUserToken(adaToken, ada), dashboard.ReadOnly()), adaToken)).is(http.StatusUnauthorized)
		time.Sleep(12 * time.Hour)
		full.withCookie(cookie).is(http.StatusUnauthorized)
	})
}

func TestSigningInWithAnotherTokenEndsTheFirstSession(t *testing.T) {
	withSite(t, func(s *site) {
		v := s.with(dashboard.WithUserToken(adaToken, ada), dashboard.WithUserToken(token, dashboard.User{Name: "support"}))
		first := signedIn(v, adaToken)
		signedIn(v, token)
		v.open("").shows("header .user", "support").shows("header .tag", "read-only")
		v.withCookie(first).is(http.StatusUnauthorized)
	})
}

func TestSpacesAroundATokenDoNotCount(t *testing.T) {
	withSite(t, func(s *site) {
		for _, pasted := range []string{" " + token, token + "\r\n", "\u00a0" + token + "\u200b"} {
			signedIn(s.with(dashboard.WithToken(token)), pasted)
			signedIn(s.with(dashboard.WithToken(pasted)), token)
			s.with(dashboard.WithToken(token)).ask(http.MethodGet, "", "", "Authorization", "Bearer "+pasted).is(http.StatusOK)
		}
		s.open("sign-in").has("input[name=token]", 0) // there is nothing to sign in to
	})
}

// unwritable is a store whose sessions cannot be changed while it is down.
type unwritable struct {
	storage.Store
	isDown atomic.Bool
}

var errUnwritable = errors.New("the disk is full")

func (u *unwritable) BeginSession(ctx context.Context, id storage.SessionID, length time.Duration) error {
	if u.isDown.Load() {
		return errUnwritable
	}
	return u.Store.BeginSession(ctx, id, length)
}

func (u *unwritable) EndSession(ctx context.Context, id storage.SessionID) error {
	if u.isDown.Load() {
		return errUnwritable
	}
	return u.Store.EndSession(ctx, id)
}

func TestWhileTheDatabaseTakesNoWritesOneCanLookAndIsToldSo(t *testing.T) {
	db := &unwritable{Store: memory.New()}
	h := dashboard.New(runtime.NewAdmin((*store.Store)(hub.NewHandle(db))), dashboard.WithToken(token), unlogged)
	early, late := visit(t, h, home), visit(t, h, home)
	stored := signedIn(early, token)
	db.isDown.Store(true)
	early.open("").clickIn("header", "Sign out").is(http.StatusServiceUnavailable).says(".problem", "may still be signed in", "the disk is full")
	unstored := signedIn(late, token)

	db.isDown.Store(false)
	late.writesWith(unstored).is(http.StatusForbidden)
	late.open("").says(".problem", "you can only look").click("Sign in again").click("Sign in", "token", token).has(".problem", 0)
	late.withCookie(unstored).is(http.StatusUnauthorized)
	early.open("").clickIn("header", "Sign out").withCookie(stored).is(http.StatusUnauthorized)
}

func TestAReadOnlyDashboardWorksWithAReadOnlyAccount(t *testing.T) {
	server := testdb.StartServer(t)
	dsn := server.Database(t)
	testdb.Open(t, dsn)
	process := func(account string) *visitor {
		st := must(mysql.Open(t.Context(), account, mysql.WithoutMigration()))
		t.Cleanup(func() { _ = st.Close() })
		return visit(t, dashboard.New(runtime.NewAdmin(st), dashboard.WithToken(token), dashboard.ReadOnly(), unlogged), home)
	}
	reader := server.User(t, dsn, "SELECT")
	first := process(reader)
	cookie := signedIn(first, token)
	process(reader).withCookie(cookie).is(http.StatusOK)
	first.open("instances").has(".problem", 0).clickIn("header", "Sign out").withCookie(cookie).is(http.StatusUnauthorized)

	// With no more than these, signing out reaches every process.
	writer := server.User(t, dsn, "SELECT, INSERT, DELETE")
	second := process(writer)
	cookie = signedIn(second, token)
	second.open("").clickIn("header", "Sign out")
	process(writer).withCookie(cookie).is(http.StatusUnauthorized)
}
