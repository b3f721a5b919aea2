package imports

// A layer is a group of packages. They may import each other and the packages of lower layers.
type layer struct {
	name string
	// packages are paths in the module. One that ends in /... includes its subpackages. The longest match wins.
	packages []string
	// pure says that the packages do no I/O, so that the same inputs always lead to the same decisions.
	pure bool
}

// layers lists the module's layers from the lowest to the highest. Only the source counts: a test may import any package.
var layers = []layer{
	{name: "values", pure: true, packages: []string{"internal/lists", "internal/stack", "internal/linked", "internal/protobuf", "internal/shape", "internal/payload"}},
	{name: "history", pure: true, packages: []string{"internal/history/..."}},
	{name: "engine", pure: true, packages: []string{"internal/engine/..."}},
	{name: "attempts and definitions", packages: []string{"internal/attempt", "internal/backoff", "internal/definition"}},
	{name: "the store's contract", packages: []string{"internal/storage"}},
	{name: "storage", packages: []string{"internal/storage/..."}},
	{name: "stores", packages: []string{"store/..."}},
	{name: "instances", packages: []string{"internal/instance/..."}},
	{name: "services", packages: []string{"internal/effects", "internal/remote/...", "internal/retention/...", "internal/schedule/...", "internal/wakeup"}},
	{name: "the worker's parts", packages: []string{"internal/worker/..."}},
	{name: "worker", packages: []string{"internal/worker"}},
	{name: "options", packages: []string{"internal/option"}},
	{name: "runtime", packages: []string{"runtime"}},
	{name: "the runtime's extensions", packages: []string{"runtime/...", "internal/interpreter/...", "mocks"}},
	{name: "operators' logic", packages: []string{"internal/operator/..."}},
	{name: "directives", packages: []string{"annotations"}},
	{name: "front ends", packages: []string{"dashboard/...", "serverless/...", "telemetry/..."}},
	{name: "generator", packages: []string{"codegen/..."}},
	{name: "programs", packages: []string{".", "cmd/...", "examples/..."}},
	{name: "tests", packages: []string{"internal/test/...", "internal/compat", "internal/storage/storagetest"}},
}

// inputOutput lists the packages that a pure layer must not import, with their subpackages.
var inputOutput = []string{"os", "net", "database", "syscall", "io/ioutil"}

// harmless lists the names from those packages that a pure layer may use all the same. A history has to recognise this error,
// so that errors.Is still finds it in an error that was stored.
var harmless = []string{"os.ErrDeadlineExceeded"}
