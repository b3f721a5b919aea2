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
