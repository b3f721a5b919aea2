package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

func ExampleNew() {
	shop.WithStore(func(_ context.Context, st *store.Store) error {
		const token = "a secret from your configuration"

		mux := http.NewServeMux()
		mux.Handle("/ops/saga/", dashboard.New(runtime.NewAdmin(st), dashboard.WithToken(token)))

		for _, authorization := range []string{"", "Bearer " + token} {
			request, answer := httptest.NewRequest(http.MethodGet, "/ops/saga/api/v1/instances?rollback=failed", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", authorization)
			mux.ServeHTTP(answer, request)
			fmt.Print(answer.Code, " ", answer.Body)
		}
		return nil
	})
	// Output:
	// 401 {"error":{"code":"refused","message":"the token is missing or wrong; send it as \"Authorization: Bearer TOKEN\""}}
	// 200 {"instances":[]}
}

func ExampleWithUser() {
	shop.WithStore(func(_ context.Context, st *store.Store) error {
		// The application's own sessions, by their cookies.
		users := map[string]dashboard.User{
			"f81d4fae": {Name: "ada@example.com", May: dashboard.Actions()},
			"7dec11d0": {Name: "on-call", May: []dashboard.Action{dashboard.ActionRetryRollback, dashboard.ActionPause}},
			"a76500a0": {Name: "support"},
		}
		identify := func(r *http.Request) (user dashboard.User, ok bool) {
			if cookie, err := r.Cookie("session"); err == nil {
				user, ok = users[cookie.Value]
			}
			return user, ok
		}
		mux := http.NewServeMux()
		mux.Handle("/ops/saga/", dashboard.New(runtime.NewAdmin(st), dashboard.WithUser(identify), dashboard.WithHosts("ops.example.com")))

		for _, session := range []string{"f81d4fae", "7dec11d0", "a76500a0", "expired"} {
			request := httptest.NewRequest(http.MethodPost, "https://ops.example.com/ops/saga/api/v1/instance/cancel?id=order-1", nil)
			request.Header.Set("Cookie", "session="+session)
			answer := httptest.NewRecorder()
			mux.ServeHTTP(answer, request)
			fmt.Print(answer.Code, " ", answer.Body)
		}
		return nil
	})
	// Output:
	// 404 {"error":{"code":"not_found","message":"cancel \"order-1\": instance not found"}}
	// 403 {"error":{"code":"refused","message":"\"on-call\" may not take the action \"cancel\", only [\"retry-rollback\" \"pause\"]"}}
	// 403 {"error":{"code":"refused","message":"\"support\" has read-only access"}}
	// 401 {"error":{"code":"refused","message":"the application does not know who you are; sign in to it first"}}
}
