package dashboard_test

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/internal/test/cafe"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

const apiRoot = "/api/v1"

// document is the one that is served.
var document = sync.OnceValue(func() *openapi3.T {
	return must(openapi3.NewLoader().LoadFromData(dashboard.OpenAPI))
})

func TestTheDocumentIsValidOpenAPI(t *testing.T) {
	if err := document().Validate(t.Context()); err != nil {
		t.Error(err)
	}
	withSite(t, func(s *site) {
		if s.open("api/v1/openapi.json").body != string(dashboard.OpenAPI) {
			t.Error("another document is served")
		}
	})
}

func TestTheDocumentHasExactlyTheRoutesAndTheirParameters(t *testing.T) {
	served, documented := map[string][]string{}, map[string][]string{}
	for _, r := range dashboard.Routes() {
		if path, ok := strings.CutPrefix(r.Path, apiRoot); ok {
			served[r.Method+" "+path] = slices.Sorted(slices.Values(r.Parameters))
		}
	}
	for path, item := range document().Paths.Map() {
		for method, op := range item.Operations() {
			var names []string
			for _, p := range op.Parameters {
				names = append(names, p.Value.Name)
			}
			documented[method+" "+path] = slices.Sorted(slices.Values(names))
		}
	}
	if !maps.EqualFunc(served, documented, slices.Equal) {
		t.Errorf("served:\n%v\ndocumented:\n%v", served, documented)
	}
}

// Real answers cannot show every key, so the schemas are also held to the types that are encoded and decoded.
func TestTheDocumentHasExactlyTheKeysOfEachType(t *testing.T) {
	schemas, checked := document().Components.Schemas, map[string]bool{}
	var check func(where string, s *openapi3.Schema, typ reflect.Type)
	check = func(where string, s *openapi3.Schema, typ reflect.Type) {
		for typ.Kind() == reflect.Pointer {
			typ = typ.Elem()
		}
		want := map[reflect.Kind]string{
			reflect.String: "string", reflect.Int: "integer", reflect.Float64: "number", reflect.Bool: "boolean",
			reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
		}[typ.Kind()]
		switch {
		case typ.Name() == "RawMessage" && s == schemas["Payload"].Value, typ.Name() == "Time" && s.Format == "date-time":
		case !s.Type.Is(want):
			t.Errorf("%s is documented as %v, and is a %s", where, s.Type, typ)
		case want == "array":
			check(where, s.Items.Value, typ.Elem())
		case typ.Kind() == reflect.Map:
			check(where, s.AdditionalProperties.Schema.Value, typ.Elem())
		case want == "object" && !checked[where]:
			checked[where] = true
			keys := map[string]bool{}
			for _, f := range reflect.VisibleFields(typ) {
				key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
				if f.Anonymous {
					continue
				}
				if keys[key] = true; s.Properties[key] == nil {
					t.Errorf("%s.%s is not documented", typ.Name(), key)
					continue
				}
				if always := options == ""; !strings.HasSuffix(typ.Name(), "Request") && always != slices.Contains(s.Required, key) {
					t.Errorf("%s.%s has the options %q, and the required keys are %v", typ.Name(), key, options, s.Required)
				}
				check(typ.Name()+"."+key, s.Properties[key].Value, f.Type)
			}
			if len(keys) != len(s.Properties) {
				t.Errorf("%s has %v, and is documented with %v", typ.Name(), slices.Sorted(maps.Keys(keys)), slices.Sorted(maps.Keys(s.Properties)))
			}
		}
	}
	for _, v := range append([]any{
		wire.Failure{}, wire.Ref{}, wire.Instance{}, wire.Page{}, wire.Counts{}, wire.History{}, wire.Workflows{}, wire.Workers{},
		wire.Schedules{}, wire.ScheduleAction{}, wire.Queues{}, wire.Versions{}, wire.VersionAction{}, wire.Call{},
		wire.Claim{}, wire.AttemptStatus{}, wire.Started{}, wire.UndoPlan{}, wire.Overview{}, wire.Reindexed{},
		wire.Selection{}, wire.Job{}, wire.Jobs{},
	}, dashboard.Requests...) {
		name := reflect.TypeOf(v).Name()
		check(name, schemas[strings.ToUpper(name[:1])+name[1:]].Value, reflect.TypeOf(v))
	}
	if got, want := schemas["Status"].Value.Enum, lists.Map(runtime.Statuses(), func(s runtime.Status) any { return string(s) }); !slices.Equal(got, want) {
		t.Errorf("the statuses are %v, and are documented as %v", want, got)
	}
}

func TestEveryOperationAnswersAsDocumented(t *testing.T) {
	withSite(t, func(s *site) {
		s.populate()
		s.start("Order", "returned", sold)
		s.openCafe()
		s.start("Table", "table", cafe.Party{Name: "Ada"})
		code := rig.Bare(t)
		code.Sequence(code.Step("Charge").On("pci")).Pinned = true
		code.Register(s.worker)
		s.start("W", "pinned", "in")
		s.settle()
		requests := [][2]string{
			{"version/close?name=v1"}, {"version/open?name=v1"}, {"instance/move?id=pinned", `{"version": "v1"}`},
			{"instance/call?id=table&wait_seconds=5", `{"event": "Order", "payload": {"dish": "soup"}, "call_id": "1", "or_start": {"workflow": "Table", "input": {"name": "Ada"}}}`},
			{"instance/send?id=table", `{"event": "Pay", "payload": {}}`},
			{"instances", `{"workflow": "Order", "id": "new", "input": {"review": true}, "metadata": {"a": "b"}, "start_at": "2000-01-01T00:00:00Z"}`},
			{"instance/pause?id=new"}, {"instance/resume?id=new"}, {"instance/cancel?id=new"}, {"instance/terminate?id=stuck"},
			{"instance/send?id=reviewed", `{"event": "Approval", "payload": {"by": "grace"}, "event_id": "1"}`},
			{"instance/undo?id=returned", `{"reason": "returned"}`}, {"reindex"},
			{"instance/retry-rollback?id=failed-1"}, {"instance/skip-rollback?id=failed-2", `{"reason": "by hand"}`},
			{"instance/restart?id=sold", `{"from_step": "Shop.Ship", "from_count": 1, "force": true}`}, {"instance/delete?id=undone"},
			{"schedule/trigger?name=nightly"}, {"schedule/pause?name=nightly"}, {"schedule/resume?name=nightly"}, {"schedule/delete?name=nightly"},
		}
		called := map[string]bool{}
		call := func(method, address, body string) {
			t.Helper()
			called[method+" "+s.call(method, address, body).is(http.StatusOK).url.Path] = true
		}
		readAll := func() {
			for _, address := range []string{"openapi.json", "workflows", "workers", "workflow?name=Order", "overview", "jobs", "schedules", "queues", "versions", "counts?limit=1", "instances?limit=9"} {
				call(http.MethodGet, address, "")
			}
			for _, id := range []string{"failed-2", "sold", "reviewed", "stuck", "bundle", "later", "table", "pinned"} {
				for _, path := range []string{"instance", "instance/history", "instance/export"} {
					call(http.MethodGet, path+"?id="+id, "")
				}
			}
		}
		readAll()
		call(http.MethodGet, "instance/undo-plan?id=sold", "")
		job := interruptedJob(s.t, s.admin, runtime.Filter{IDPrefix: "later"}, bulk.Pause)
		requests = append(requests, [][2]string{
			{"job/finish?id=" + job}, {"job/stop?id=" + job}, {"selection", `{"action": "undo", "filter": "status=complete"}`},
			{"jobs", `{"action": "pause", "instances": [{"id": "later", "revision": "stale"}]}`},
		}...)
		call(http.MethodGet, "job?id="+job, "")
		for _, r := range requests {
			call(http.MethodPost, r[0], r[1])
		}
		s.settle()
		readAll()
		for _, r := range dashboard.Routes() {
			isForWorkers := strings.HasPrefix(r.Path, apiRoot+"/attempt/") // outsider.post holds those to the document
			if strings.HasPrefix(r.Path, apiRoot) && !isForWorkers && !called[r.Method+" "+r.Path] {
				t.Errorf("%s %s was not tried", r.Method, r.Path)
			}
		}
	}, runtime.WithVersion("v1"))
}
