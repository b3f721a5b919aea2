package emit

import (
	"go/types"
	"strconv"
	"time"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

// fields are those of a struct literal.
type fields []jen.Code

func (f *fields) add(name string, value jen.Code) {
	*f = append(*f, jen.Id(name).Op(":").Add(value))
}

func (f *fields) addNames(name string, aliases []string) {
	f.add("Name", jen.Lit(name))
	f.addList("Aliases", aliases)
}

func (f *fields) addQueue(queue string) {
	if queue != "" {
		f.add("Queue", jen.Lit(queue))
	}
}

// addList leaves out an empty list.
func (f *fields) addList(name string, items []string) {
	if len(items) > 0 {
		literals := lists.Map(items, func(item string) jen.Code { return jen.Lit(item) })
		f.add(name, jen.Index().String().Values(literals...))
	}
}

// definition spells a pointer to one of gen's descriptions.
func (e *emitter) definition(typeName string, f fields) *jen.Statement {
	return jen.Op("&").Add(e.gen(typeName)).Add(lines("{", "}", f...))
}

func (e *emitter) stepDefinition(step *scan.Step, output types.Type, queue string) *jen.Statement {
	var f fields
	f.addNames(step.Name, step.Aliases)
	f.addList("Params", step.ParamNames())
	f.addList("Dropped", step.Dropped)
	f.addList("Moved", step.Moved)
	f.add("Output", e.typeFor(output))
	f.addQueue(queue)
	f.add("Policy", e.policy(step.Policy))
	if step.Rollback != nil {
		f.add("Rollback", e.rollbackDefinition(step.Rollback, "")) // it goes to the queue that its step used
	}
	return e.definition("Step", f)
}

func (e *emitter) rollbackDefinition(h *scan.Handler, queue string) *jen.Statement {
	var f fields
	f.addNames(h.Name, h.Aliases)
	f.addQueue(queue)
	f.add("Policy", e.policy(h.Policy))
	return e.definition("Step", f)
}

func (e *emitter) policy(p annotations.Policy) *jen.Statement {
	retries := jen.Lit(p.Retries)
	if p.Retries == annotations.Unlimited {
		retries = e.gen("Unlimited")
	}
	var f fields
	f.add("Retries", retries)
	f.add("Delay", e.duration(p.Delay))
	f.add("Backoff", e.gen(scan.Prefix(p.Backoff).Upper()))
	f.add("MaxDelay", e.duration(p.MaxDelay))
	f.add("Jitter", jen.Id(strconv.FormatFloat(p.Jitter, 'g', -1, 64)))
	f.add("Timeout", e.duration(p.Timeout))
	if p.Heartbeat > 0 {
		f.add("Heartbeat", e.duration(p.Heartbeat))
	}
	if p.Deadline > 0 {
		f.add("Deadline", e.duration(p.Deadline))
	}
	return e.gen("Policy").Values(f...)
}

var units = []struct {
	size time.Duration
	name string
}{
	{time.Hour, "Hour"},
	{time.Minute, "Minute"},
	{time.Second, "Second"},
	{time.Millisecond, "Millisecond"},
	{time.Microsecond, "Microsecond"},
	{time.Nanosecond, "Nanosecond"},
}

// duration spells d in the largest unit that divides it.
func (e *emitter) duration(d time.Duration) *jen.Statement {
	if d == 0 {
		return jen.Lit(0)
	}
	i := 0
	for d%units[i].size != 0 {
		i++
	}
	unit := e.names.qualify(timePackage, units[i].name)
	if d == units[i].size {
		return unit
	}
	return jen.Id(strconv.FormatInt(int64(d/units[i].size), 10)).Op("*").Add(unit)
}
