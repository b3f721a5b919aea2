package run

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/scratch/vault"
)

func TestAWorkerInAnotherLanguageGetsAndReturnsMessagesInTheirJSONForm(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		sign := &gen.Step{Name: "Sign", Params: []string{"draft"}, Queue: "hsm", Output: reflect.TypeFor[*vault.Receipt]()}
		gen.Register(env.Worker(), &gen.Workflow{Name: "Signing"}, func(ctx runtime.Context, _ gen.None) (*vault.Receipt, error) {
			return gen.Call[*vault.Receipt](ctx, sign, nil, vault.Receipt_builder{Cents: proto.Int64(7)}.Build())
		}, gen.Remote(sign))
		id, api := must(env.Client().Start(t.Context(), "Signing", nil)), dashboard.New(env.Admin())
		post := func(call, body string, status int, want string) []byte {
			t.Helper()
			w := httptest.NewRecorder()
			api.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "http://localhost/api/v1/attempt/"+call, strings.NewReader(body)))
			if w.Code != status || !strings.Contains(w.Body.String(), want) {
				t.Fatalf("%.60s: %d %s; want %d and %s", body, w.Code, w.Body, status, want)
			}
			return w.Body.Bytes()
		}
		var claimed struct{ Attempt struct{ Ticket string } }
		answer := post("claim", `{"claim_id": "0123456789abcdef", "queues": ["hsm"]}`, http.StatusOK, `"params":{"draft":{"cents":"7"}}`)
		if err := json.Unmarshal(answer, &claimed); err != nil {
			t.Fatal(err)
		}
		complete := func(result string, status int, want string) {
			t.Helper()
			post("complete", fmt.Sprintf(`{"result": %s, "ticket": %q}`, result, claimed.Attempt.Ticket), status, want)
		}
		complete(`null`, http.StatusBadRequest, "is null, want vault.Receipt")
		complete(`{"cnets": 5}`, http.StatusBadRequest, "unknown field")
		complete(`{"cents": 5.5}`, http.StatusBadRequest, "cents")
		complete(`{"signature": "AQI=", "reference": "r"}`, http.StatusBadRequest, "holds only one")
		complete(`{"cents": "9007199254740993", "signature": "AQI="}`, http.StatusOK, "accepted")

		var got *vault.Receipt
		if err := env.Client().Result(t.Context(), id, &got); err != nil {
			t.Fatal(err)
		}
		wantMessages(t, []proto.Message{got}, vault.Receipt_builder{Cents: proto.Int64(9007199254740993), Signature: []byte{1, 2}}.Build())
	})
}
