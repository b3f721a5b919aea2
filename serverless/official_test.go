package serverless_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

// specDir returns the folder with the specification's examples, which are no part of this repository.
func specDir(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("SAGA_SPEC_DIR")
	if dir == "" {
		t.Skip("SAGA_SPEC_DIR is not set")
	}
	t.Parallel()
	return dir
}

// wrongExamples has the official examples that are themselves invalid, by the end of their paths, each with its reasons.
var wrongExamples = map[string][]string{
	"/booklending":                 {`undefined state "Cancel Request"`, `"PT2W" is not a valid`, "cannot include"},
	"/customercreditcheck":         {`undefined function "callCreditCheckMicroservice"`},
	"/eventbasedswitch.json":       {`eventTimeout belongs under "timeouts"`},
	"/eventbasedswitchstate.json":  {`eventTimeout belongs under "timeouts"`},
	"/eventbasedswitch.yaml":       {":32: invalid YAML"},
	"/eventbasedswitchstate.yaml":  {":32: invalid YAML"},
	"/order":                       {`"PT30D" is not a valid`},
	"/patientonboarding.json":      {`undefined event "NewPatientEvent"`, `undefined function "StorePatient"`},
	"/patientonboarding.yaml":      {":24: invalid YAML"},
	"/vitalscheck":                 {`undefined function "Check Tire Pressure"`, `undefined event "DisplayChecksOnDashboard"`},
	"/placeorderworkflow":          {"undefined function", "undefined event"},
	"/deliverorderworkflow":        {"undefined function", "undefined event"},
	"/customerbankingtransactions": {`undefined function "Banking Service - Smaller Tx"`, "iterationParam must be a name", `unsupported type "asyncapi"`},
	"/bankingtransactions":         {`undefined function "Banking Service - Smaller Tx"`, "iterationParam must be a name", `unsupported type "asyncapi"`},
	"0.7/VetAppointmentWorkflow":   {`needs "type"`},
	"0.7/checkcarvitals":           {`undefined state "DoCarVitalsChecks"`},
	"0.7/fillgrassofwater":         {`undefined state "Check If Full"`},
}

func TestOfficialExamplesLoadOrAreRefusedForTheirReasons(t *testing.T) {
	dir := specDir(t)
	// In 0.7, the two files of paymentconfirmation lack a start, and so begin with their first state as in 0.8.
	for version, want := range map[string]int{"0.8": 43, "0.7": 29 + 2} {
		files, err := filepath.Glob(filepath.Join(dir, "examples-"+version, "*.*"))
		must(t, err)
		loaded := 0
		for _, file := range files {
			var reasons []string
			for end, list := range wrongExamples {
				if name := filepath.ToSlash(file); strings.HasSuffix(name, end) || strings.HasSuffix(name, end+path.Ext(name)) {
					reasons = list
				}
			}
			defs, err := serverless.Load(file)
			for _, reason := range reasons {
				wantError(t, err, reason)
			}
			if reasons == nil {
				must(t, err)
				wantSoundDrawings(t, defs)
				loaded++
			}
		}
		if loaded != want {
			t.Errorf("%d files of %s loaded, want %d", loaded, version, want)
		}
	}
}

// services answers for every host that the examples name, on loopback. Each document has all the operations.
func services(t *testing.T, answers map[string]func(body string) string) (document string, client serverless.Option) {
	var paths []string
	for id := range answers {
		paths = append(paths, fmt.Sprintf(`"/%s": {"post": {"operationId": %q, "requestBody": {"content": {"application/json": {}}}}}`, strings.ReplaceAll(id, "#", "-"), id))
	}
	server := httptest.NewUnstartedServer(nil)
	document = fmt.Sprintf(`{"openapi": "3.0.0", "servers": [{"url": "http://%s"}], "paths": {%s}}`, server.Listener.Addr(), strings.Join(paths, ","))
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			fmt.Fprint(w, answers[strings.ReplaceAll(r.URL.Path[1:], "-", "#")](string(body)))
		} else {
			fmt.Fprint(w, document)
		}
	})
	server.Start()
	t.Cleanup(server.Close)
	return document, serverless.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}}})
}

// answering gives the answer that follows a request in the list, and to any other says what it was.
func answering(pairs ...string) func(string) string {
	return func(body string) string {
		for i := 0; i < len(pairs); i += 2 {
			if strings.Contains(body, pairs[i]) {
				return pairs[i+1]
			}
		}
		return `{"unexpected": ` + body + `}`
	}
}

func TestOfficialExamplesGiveTheStatedOutputs(t *testing.T) {
	dir := filepath.Join(specDir(t), "examples-0.8")
	const welcome = `"Welcome to Serverless Workflow, John!"`
	const orders = `"orders": [{"id": "123", "item": "laptop", "quantity": "10"}, {"id": "456", "item": "desktop", "quantity": "4"}]`
	const provisioned = `[{"id": "123", "outcome": "SUCCESS"}, {"id": "456", "outcome": "FAILURE"}]`
	const patient = `{"name": "Mia", "breed": "German Shepherd", "age": 5, "reason": "Bee sting", "patientId": "Mia1"}`
	for _, c := range []struct {
		id, input, output, produced string
		operation                   string
		answers                     []string
		event                       serverless.Event // starts it if there is no input, and otherwise answers the produced one
	}{
		{id: "helloworld", input: `{}`, output: `{"result": "Hello World!"}`},
		{id: "fillglassofwater", input: `{"counts": {"current": 0, "max": 10}}`, output: `{"counts": {"current": 10, "max": 10}}`},
		{
			id: "greeting", input: `{"person": {"name": "John"}}`, output: `{"person": {"name": "John"}, "greeting": ` + welcome + `}`,
			operation: "greeting", answers: []string{`{"name":"John"}`, `{"greeting": ` + welcome + `}`},
		},
		{
			id: "eventbasedgreeting", output: welcome, operation: "greeting", answers: []string{`{"name":"John"}`, `{"payload": {"greeting": ` + welcome + `}}`},
			event: serverless.Event{ID: "1", Type: "greetingEventType", Source: "greetingEventSource", Data: []byte(`{"greet": {"name": "John"}}`)},
		},
		{
			id: "solvemathproblems", input: `{"expressions": ["2+2", "4-1", "10x3", "20/2"]}`, output: `[4, 3, 30, 10]`,
			operation: "solveExpression", answers: []string{"2+2", "4", "4-1", "3", "10x3", "30", "20/2", "10"},
		},
		{
			id: "sendcloudeventonprovision", input: `{` + orders + `}`, output: `{` + orders + `, "provisionedOrders": ` + provisioned + `}`, produced: provisioned,
			operation: "doProvision", answers: []string{"laptop", `{"id": "123", "outcome": "SUCCESS"}`, "desktop", `{"id": "456", "outcome": "FAILURE"}`},
		},
		{
			id: "VetAppointmentWorkflow", input: `{"patientInfo": ` + patient + `}`, produced: patient, output: `{"patientInfo": ` + patient + `, "day": "Monday"}`,
			event: serverless.Event{ID: "1", Type: "events.vet.appointments", Source: "VetServiceSource", Data: []byte(`{"appointmentInfo": {"day": "Monday"}}`)},
		},
	} {
		for _, file := range []string{c.id + ".json", c.id + ".yaml"} {
			t.Run(file, func(t *testing.T) {
				document, client := services(t, map[string]func(string) string{c.operation: answering(c.answers...)})
				produced := make(chan serverless.Event, 1)
				defs := load(t, folder(t, file, read(t, dir, file), "myapis/greetingapis.json", document), client,
					serverless.WithSink(func(_ context.Context, e serverless.Event) error {
						produced <- e
						return nil
					}))
				w := work(t, defs)
				ids := []string{}
				if c.input != "" {
					ids = append(ids, w.start(c.id, c.input))
				}
				if c.produced != "" {
					wantJSON(t, (<-produced).Data, c.produced)
				}
				if c.event.ID != "" {
					var err error
					ids, err = defs.Router(w.Worker).Deliver(t.Context(), c.event)
					must(t, err)
				}
				w.wantOutput(ids[0], c.output)
			})
		}
	}
}

// Its two subflows are given the functions and events that they use and do not declare.
func TestOfficialFoodOrderGivesTheStatedOutput(t *testing.T) {
	dir := filepath.Join(specDir(t), "examples-0.8")
	const includes = "functions: file://orderfunctions.yml\nevents: file://orderevents.yml\n"
	_, client := services(t, map[string]func(string) string{
		"submit": answering("RESTAURANT-54321", `{"results": {"status": "Order Submitted"}}`), "orderETA": answering("CUSTOMER-12345", `{"results": {}}`),
		"dispatch": answering("", "{}"), "deliver": answering("", "{}"), "PaymentService#ChargeUser": answering("", `{"outcome": {"status": "Order Charged"}}`),
	})
	files := []string{"main.yaml", read(t, dir, "foodorderworkflow.yaml")}
	for _, name := range []string{"placeorderworkflow.yaml", "deliverorderworkflow.yaml"} {
		files = append(files, name, includes+read(t, dir, name))
	}
	for _, name := range []string{"orderfunctions.yml", "orderevents.yml"} {
		files = append(files, name, read(t, dir, "resources", name))
	}
	defs := load(t, folder(t, files...), client)
	w := work(t, defs)
	deliver := func(to, awaited, source, kind, data string) {
		w.await(to, runtime.WaitStarted, awaited)
		_, err := defs.Router(w.Worker).Deliver(t.Context(), serverless.Event{
			ID: awaited, Source: source, Type: kind, Attributes: map[string]string{"orderid": "ORDER-12345"}, Data: []byte(data),
		})
		must(t, err)
	}
	subflow := func(parent, name string) string {
		child := w.await(parent, runtime.ChildStarted, name).Child
		for { // the history names a child just before it exists
			if _, err := w.Client().Describe(t.Context(), child); !errors.Is(err, runtime.ErrNotFound) {
				return child
			}
		}
	}
	id := w.start("foodorderworkflow", "{}")
	deliver(subflow(id, "placeorderworkflow"), "Food Order Event", "/orders/", "org.orders",
		`{"id": "ORDER-12345", "customerId": "CUSTOMER-12345", "status": [], "order": {"restaurantId": "RESTAURANT-54321"}}`)
	deliver(id, "ETA Deadline Event", "/orderseta", "org.orders.eta", `{"results": {"status": "Order ETA Received"}}`)
	courier := subflow(id, "deliverorderworkflow")
	deliver(courier, "Order Picked Up Event", "/orderspickup", "org.orders.delivery", `{"data": {"status": "Order Picked up"}}`)
	deliver(courier, "Order Delievered Event", "/orderdelivery", "org.orders.delivery", `{"data": {"status": "Order Delievered"}}`)
	w.wantOutput(id, `{"orderid": "ORDER-12345", "orderstatus": ["Order Submitted", "Order ETA Received", "Order Picked up",
		"Order Delievered", "Order Charged", "Order Completed"]}`)
}

func TestMocoBaaSMarketplaceOrder(t *testing.T) {
	dir := filepath.Join(specDir(t), "mocobaas")
	needs(t, "node")
	files := []string{"marketplace-order/scripts/create-order.js", "module.exports = async () => ({data: {createOrder: true}})"}
	for _, step := range []string{"Payment", "Delivery", "Completed"} {
		files = append(files, "marketplace-order/scripts/confirm-"+strings.ToLower(step)+".js", "module.exports = async (ctx) => ({data: {...ctx.data, confirm"+step+": true}})")
	}
	w := work(t, load(t, filepath.Join(dir, "marketplace-order/definition.sw.yaml"), serverless.WithScripts("mocobaas", folder(t, files...))))
	id := w.start("marketplaceorder", "{}")
	w.wantOutput(id, `{"createOrder": true, "confirmPayment": true, "confirmDelivery": true, "confirmCompleted": true}`)
	i, err := w.Client().Describe(t.Context(), id)
	if must(t, err); len(i.States) != 4 {
		t.Fatalf("the states are %v", i.States)
	}
	data := json.RawMessage("{}")
	for _, v := range i.States {
		wantJSON(t, v.Input, string(data))
		data = v.Output
	}
	wantJSON(t, data, string(i.Output))
}

func TestMocoBaaSChanceOfSuccess(t *testing.T) {
	dir := filepath.Join(specDir(t), "mocobaas")
	needs(t, "node")
	defs := load(t, filepath.Join(dir, "chance-of-success/definition.sw.yaml"), serverless.WithScripts("mocobaas", folder(t, "chance-of-success/scripts/chance.js",
		`module.exports = async (ctx) => Math.random() * 100 < ctx.data.likelihood ? {data: {message: "success"}} : {error: {message: "failed"}}`)))
	for likelihood, want := range map[int]string{0: "attempt_errored 0s, attempt_errored 10s, step_errored 20s", 100: "step_completed 0s"} {
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
			must(t, defs.Register(env.Worker()))
			began := time.Now()
			id, err := env.Client().Start(t.Context(), "chanceofsuccess", map[string]int{"likelihood": likelihood})
			must(t, err)
			var output struct{ Message string }
			if err := env.Client().Result(t.Context(), id, &output); (err == nil && output.Message == "success") != (likelihood == 100) {
				t.Errorf("with %d%%, the result is %v, %v", likelihood, output, err)
			}
			events, err := env.Client().History(t.Context(), id)
			must(t, err)
			var attempts []string
			for _, e := range events {
				if e.Attempt > 0 {
					attempts = append(attempts, fmt.Sprint(e.Kind, " ", e.Time.Sub(began)))
				}
			}
			if got := strings.Join(attempts, ", "); got != want {
				t.Errorf("with %d%%, the attempts are %s", likelihood, got)
			}
		})
	}
}
