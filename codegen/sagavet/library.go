package sagavet

import (
	"go/types"
	"regexp"

	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// A harm is something that a replay cannot repeat, and what to do instead.
type harm struct {
	Check     check
	Does, Fix string
}

var (
	readsClock  = harm{checkClock, "reads the wall clock", "use runtime.Now"}
	setsTimer   = harm{checkClock, "waits on the wall clock", "use runtime.Sleep"}
	random      = harm{checkRandom, "is random", "call it inside runtime.SideEffect"}
	spawns      = harm{checkGoroutine, "starts a goroutine that the engine does not schedule", "use runtime.Go"}
	joins       = harm{checkGoroutine, "blocks outside the engine", "use runtime.Go and runtime.All"}
	awaits      = harm{checkGoroutine, "blocks outside the engine", "use runtime.Await"}
	usesChannel = harm{checkChannel, "blocks outside the engine", "use runtime.Go and the Get method of its future"}
	selects     = harm{checkChannel, "chooses outside the engine", "use runtime.Select"}
	mapOrder    = harm{checkMapOrder, "depends on a map's order, which differs in a replay", "range over sorted keys: slices.Sorted(maps.Keys(m))"}
	doesIO      = harm{checkIO, "does I/O", "move it into a step"}
	readsHost   = harm{checkIO, "reads the process's environment", "call it inside runtime.SideEffect, or pass the value as input"}
	logs        = harm{checkIO, "writes again in every replay", "use runtime.Logger"}
	usesClient  = harm{checkIO, "does I/O on the store", "move it into a step, or run a child through its generated …Workflow interface"}

	sendsByClient = harm{checkIO, "does I/O on the store", "use the event's generated Send… function, which takes a runtime.Context"}
)

// A rule gives the harm of those names in a package that it matches. A method's name is "Type.Method".
type rule struct {
	names *regexp.Regexp
	harm  harm // zero for names that a later rule would wrongly match
}

func matching(names string, h harm) rule { return rule{regexp.MustCompile("^(?:" + names + ")$"), h} }

var (
	// A generator of one's own is as repeatable as its seed, and the seed's source is checked in its turn.
	mathRand = []rule{matching(`New\w*`, harm{}), matching(`\w+`, random)}
	network  = []rule{matching(`Dial\w*|SendMail|Client\.\w+`, doesIO)}
)

// library lists what is harmful in the packages whose code is not read. Following their code would condemn fmt.Sprintf
// for its pool and json.Marshal for its ranges over maps. The first rule that matches decides.
var library = map[string][]rule{
	"time":          {matching(`Now|Since|Until`, readsClock), matching(`Sleep|After|AfterFunc|Tick|NewTicker|NewTimer`, setsTimer)},
	"context":       {matching(`With(Timeout|Deadline)(Cause)?`, setsTimer), matching(`AfterFunc`, spawns)},
	"math/rand":     mathRand,
	"math/rand/v2":  mathRand,
	"crypto/rand":   {matching(`\w+`, random)},
	"hash/maphash":  {matching(`MakeSeed`, random)},
	"sync":          {matching(`WaitGroup\.Go`, spawns), matching(`WaitGroup\.Wait`, joins), matching(`Cond\.Wait`, awaits), matching(`Map\.Range`, mapOrder)},
	"fmt":           {matching(`Print(f|ln)?`, logs), matching(`Scan(f|ln)?`, doesIO)},
	"log":           {matching(`(Logger\.)?(Print|Fatal|Panic|Output)\w*`, logs)},
	"log/slog":      {matching(`(Debug|Info|Warn|Error)(Context)?|Log|LogAttrs|Default|With`, logs)},
	"io/ioutil":     {matching(`ReadFile|WriteFile|ReadDir|Temp\w+`, doesIO)},
	"path/filepath": {matching(`Abs|EvalSymlinks|Glob|Walk|WalkDir`, doesIO)},
	"os": {
		matching(`Is\w+|Err\w+|Expand|NewSyscallError|SameFile|Interrupt|Kill`, harm{}),
		matching(`Stdout|Stderr`, logs),
		matching(`Args|Environ|ExpandEnv|LookupEnv|Get\w+|Hostname|Executable|TempDir|User\w+`, readsHost),
		matching(`\w+|(File|Process|Root)\.\w+`, doesIO),
	},
	"os/exec":      {matching(`LookPath|Cmd\.(Run|Start|Wait|Output|CombinedOutput)`, doesIO)},
	"os/signal":    {matching(`\w+`, doesIO)},
	"os/user":      {matching(`Current|Lookup\w*`, readsHost)},
	"syscall":      {matching(`(Raw)?Syscall\w*|Open|Read|Write|Close|Socket|Connect|Kill|Exec|ForkExec`, doesIO)},
	"net":          {matching(`(Dial|Listen|Lookup|Resolve|Interface)\w*|(Dialer|Resolver|ListenConfig|\w*[cC]onn|\w*Listener)\.\w+`, doesIO)},
	"net/http":     {matching(`Get|Head|Post|PostForm|ListenAndServe\w*|Serve(TLS)?|(Client|Server|Transport|RoundTripper)\.\w+`, doesIO)},
	"net/rpc":      network,
	"net/smtp":     network,
	"crypto/tls":   {matching(`Dial\w*|Listen|LoadX509KeyPair|(Conn|Dialer)\.\w+`, doesIO)},
	"database/sql": {matching(`Open|OpenDB|(DB|Conn|Tx|Stmt|Rows?)\.\w+`, doesIO)},

	model.RuntimePath: {matching(`Client\.Send`, sendsByClient), matching(`(Client|Admin)\.\w+|Worker\.Run`, usesClient)},
}

// libraryHarm returns the zero value for what is harmless or unknown.
func libraryHarm(obj types.Object) harm {
	if _, ok := obj.(*types.Builtin); ok && (obj.Name() == "print" || obj.Name() == "println") {
		return logs
	}
	path, name := typed.Split(obj)
	for _, r := range library[path] {
		if r.names.MatchString(name) {
			return r.harm
		}
	}
	return harm{}
}
