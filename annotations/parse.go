package annotations

import (
	"fmt"
	"go/token"
	"slices"
	"strings"
	"unicode"
)

const marker = "//saga:"

var verbs = []string{"step", "rollback", "steps", "workflow", "event"}

// A Problem is one mistake in a comment.
type Problem struct {
	Offset  int    // in bytes, from the start of the comment
	Message string // what is wrong, and how to put it right
}

// Parse reads one Go comment, with its // or /* */ markers.
//
// An ordinary comment yields neither a directive nor a problem. A comment that only resembles a directive yields a
// problem. A directive with bad options yields all its problems and also the directive, with defaults in place of those
// options, so that a caller can go on to find further mistakes.
func Parse(comment string) (Directive, []Problem) {
	if !strings.HasPrefix(comment, marker) {
		return nil, nearMisses(comment)
	}
	fields := splitFields(comment, len(marker))
	if len(fields) == 0 {
		return nil, []Problem{{0, "//saga: names no directive; want " + oneOf(verbs)}}
	}
	head := fields[0]
	if !slices.Contains(verbs, head.key) {
		return nil, []Problem{{0, fmt.Sprintf("unknown directive %q; %s", marker+head.key, hint(head.key, verbs))}}
	}

	p := &parser{verb: head.key, fields: fields[1:]}
	if head.offset != len(marker) {
		p.problem(0, "no space may follow the colon: write %s%s", marker, p.verb)
	}
	if head.assigned && p.verb != "rollback" {
		p.problem(head.offset, "%s%s takes no value; options follow a space, as in %[1]s%[2]s %s", marker, p.verb, sampleOption(p.verb))
	}
	d := p.directive(head)
	slices.SortStableFunc(p.problems, func(a, b Problem) int { return a.Offset - b.Offset })
	return d, p.problems
}

func sampleOption(verb string) string {
	if verb == "steps" {
		return "prefix=Name"
	}
	return "name=Name"
}

type parser struct {
	verb     string
	fields   []field
	problems []Problem
}

func (p *parser) problem(offset int, format string, args ...any) {
	p.problems = append(p.problems, Problem{offset, fmt.Sprintf(format, args...)})
}

// directive returns nil for a rollback that names no method.
func (p *parser) directive(head field) Directive {
	switch p.verb {
	case "step":
		d := DefaultStep()
		p.handlerOptions(&d.Name, &d.Aliases, &d.Policy, paramsOption("dropped", &d.Dropped), paramsOption("moved", &d.Moved))
		return d
	case "rollback":
		return p.rollback(head)
	case "steps":
		d := &Steps{}
		p.apply(prefixOption(&d.Prefix), newOption("queue", "pci", &d.Queue, parseQueue))
		return d
	case "workflow":
		return p.workflow()
	default:
		return p.event()
	}
}

func (p *parser) workflow() *Workflow {
	d := &Workflow{}
	given := p.apply(
		nameOption(&d.Name),
		aliasesOption(&d.Aliases),
		prefixOption(&d.Prefix),
		timeoutOption(&d.Timeout),
		newOption("events", "Approval", &d.Events, listOf(checkTypeName)),
		switchOption("rollback-order", "sequential", "parallel", &d.ParallelRollback),
		switchOption("on-rollback-failure", "stop", "continue", &d.ContinueOnRollbackFailure),
		newOption("concurrency", "10", &d.Concurrency, parseLimit),
		identifierOption("key", "Account", &d.Key),
		newOption("rate", "10/s", &d.Rate, parseRate),
		newOption("state", "Cart", &d.State, parseState),
		newOption("reuse", "ended", &d.Reuse, parseReuse),
		switchOption("versions", "any", "pinned", &d.Pinned),
	)
	if f, ok := given["key"]; ok && !p.has("concurrency") {
		p.problem(f.offset, "key=%s has no limit to apply; add concurrency=1, or as many instances as may run for each key", f.value)
	}
	return d
}

func (p *parser) event() *Event {
	d := &Event{}
	given := p.apply(
		nameOption(&d.Name),
		prefixOption(&d.Prefix),
		timeoutOption(&d.Timeout),
		newOption("reply", "Cart", &d.Reply, parseType),
		identifierOption("validate", "Check", &d.Validate),
		identifierOption("key", "Payment", &d.Key),
	)
	if f, ok := given["timeout"]; ok && d.Reply != "" {
		p.problem(f.offset, "timeout=%s bounds WaitFor…, which an event with reply= does not have; remove it, and give the Select a runtime.After case", f.value)
	}
	return d
}

// has reports whether the directive has an option, valid or not.
func (p *parser) has(key string) bool {
	return slices.ContainsFunc(p.fields, func(f field) bool { return f.key == key })
}

func (p *parser) rollback(head field) Directive {
	d := &Rollback{Method: head.value, Policy: defaultPolicy(defaultRollbackRetries)}
	if head.value == "" {
		method := "Method"
		if len(p.fields) > 0 && isQualifiedName(p.fields[0].key) && !p.fields[0].assigned {
			method = p.fields[0].key
		}
		p.problem(0, "the rollback names no method: write %srollback=%s", marker, method)
		return nil
	}
	p.handlerOptions(&d.Name, &d.Aliases, &d.Policy)
	if !isQualifiedName(head.value) {
		p.problem(head.offset, "rollback %q is not a method's name; want Method on a step, or Type.Method on an event", head.value)
		return nil
	}
	if typ, method, ok := strings.Cut(head.value, "."); ok {
		d.Type, d.Method = typ, method
	}
	return d
}

// handlerOptions reads the options that steps and rollbacks share, and any others.
func (p *parser) handlerOptions(name *string, aliases *[]string, policy *Policy, others ...option) {
	given := p.apply(slices.Concat([]option{nameOption(name), aliasesOption(aliases)}, policyOptions(policy), others)...)
	if f, ok := given["heartbeat"]; ok && policy.Heartbeat >= policy.Timeout {
		p.problem(f.offset, "heartbeat=%s would never fail an attempt, which times out after %s; lower it or raise timeout", f.value, policy.Timeout)
	}
	if policy.Delay <= policy.MaxDelay {
		return
	}
	if f, ok := given["max-delay"]; ok {
		p.problem(f.offset, "max-delay=%s is shorter than the delay, %s; raise it or lower delay", f.value, policy.Delay)
	}
	policy.MaxDelay = policy.Delay
}

// apply sets the options from the directive's fields, and returns by key the fields that were valid.
func (p *parser) apply(options ...option) map[string]field {
	keys := make([]string, len(options))
	for i, o := range options {
		keys[i] = o.key
	}
	seen := map[string]bool{}
	valid := map[string]field{}
	for _, f := range p.fields {
		i := slices.Index(keys, f.key)
		switch {
		case i < 0 && p.verb == "step" && f.key == "rollback":
			p.problem(f.offset, "a rollback is a directive on a line of its own: %srollback=%s", marker, f.value)
		case i < 0 && p.verb == "rollback" && (f.key == "dropped" || f.key == "moved"):
			p.problem(f.offset, "a rollback has its step's parameters; write %sstep %s=%s on a line of its own", marker, f.key, f.value)
		case i < 0 && f.key == "queue" && (p.verb == "step" || p.verb == "rollback"):
			p.problem(f.offset, "a queue is for all the steps and rollbacks of a type; write %ssteps queue=%s above the type", marker, printable(f.value))
		case i < 0:
			p.problem(f.offset, "unknown option %q for %s%s; %s", f.key, marker, p.verb, hint(f.key, keys))
		case seen[f.key]:
			p.problem(f.offset, "option %s is repeated; keep one", f.key)
		case f.value == "":
			p.problem(f.offset, "option %s needs a value, as in %[1]s=%s", f.key, options[i].sample)
		default:
			if err := options[i].set(f.value); err != nil {
				p.problem(f.offset, "%s=%s: %v", f.key, printable(f.value), err)
			} else {
				valid[f.key] = f
			}
		}
		seen[f.key] = true
	}
	return valid
}

// A field is key or key=value.
type field struct {
	offset     int
	key, value string
	assigned   bool // it has an equals sign
}

// splitFields splits comment[start:] at white space, up to a remark that starts with //. White space around an equals
// sign or a comma does not split, unless what follows is itself key=value.
func splitFields(comment string, start int) []field {
	var fields []field
	var text string // of the last field
	for word := range strings.FieldsFuncSeq(comment[start:], unicode.IsSpace) {
		if strings.HasPrefix(word, "//") {
			break
		}
		start += strings.Index(comment[start:], word)
		leans := strings.HasPrefix(word, "=") || strings.HasPrefix(word, ",")
		expected := strings.HasSuffix(text, "=") || strings.HasSuffix(text, ",")
		if len(fields) > 0 && (leans || expected && !strings.Contains(word, "=")) {
			text += word
		} else {
			text = word
			fields = append(fields, field{offset: start})
		}
		f := &fields[len(fields)-1]
		f.key, f.value, f.assigned = strings.Cut(text, "=")
		start += len(word)
	}
	return fields
}

// isQualifiedName reports whether s is Name or Qualifier.Name.
func isQualifiedName(s string) bool {
	first, second, dotted := strings.Cut(s, ".")
	return isName(first) && (!dotted || isName(second))
}

func isName(s string) bool {
	return token.IsIdentifier(s) && s != "_"
}
