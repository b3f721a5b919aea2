package emit

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dave/jennifer/jen"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/codegen/internal/scan"
	"github.com/sagagen/saga/internal/lists"
)

const commentWidth = 100

const forGeneratedCode = "It is for generated code, in this package and in others."

// comment wraps paragraphs into a doc comment, leaving out the empty ones. The declaration follows on the next line.
func comment(paragraphs ...string) *jen.Statement {
	s := &jen.Statement{}
	for _, paragraph := range paragraphs {
		if paragraph == "" {
			continue
		}
		if len(*s) > 0 {
			s.Comment("//").Line()
		}
		line := "//"
		for word := range strings.FieldsSeq(paragraph) {
			if line != "//" && utf8.RuneCountInString(line+word) >= commentWidth {
				s.Comment(line).Line()
				line = "//"
			}
			line += " " + word
		}
		s.Comment(line).Line()
	}
	return s
}

// describeName quotes a durable name and its aliases.
func describeName(name string, aliases []string) string {
	if len(aliases) == 0 {
		return fmt.Sprintf("%q", name)
	}
	return fmt.Sprintf("%q (formerly %s)", name, enumerate(lists.Map(aliases, strconv.Quote)))
}

// describeQueue returns the words that follow a verb to say where something runs, or "" if it has no queue.
func describeQueue(queue string) string {
	if queue == "" {
		return ""
	}
	return fmt.Sprintf(" on the queue %q", queue)
}

func enumerate(items []string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// describePolicy gives every option of a policy that has an effect, as a directive would spell it.
func describePolicy(p annotations.Policy) string {
	limits := "timeout=" + describeDuration(p.Timeout)
	if p.Heartbeat > 0 {
		limits += " heartbeat=" + describeDuration(p.Heartbeat)
	}
	if p.Deadline > 0 {
		limits += " deadline=" + describeDuration(p.Deadline)
	}
	retries := fmt.Sprint(p.Retries)
	switch p.Retries {
	case 0:
		return "retries=0 " + limits
	case annotations.Unlimited:
		retries = "unlimited"
	}
	return fmt.Sprintf("retries=%s delay=%s backoff=%s max-delay=%s jitter=%g %s",
		retries, describeDuration(p.Delay), p.Backoff, describeDuration(p.MaxDelay), p.Jitter, limits)
}

// describeRollback puts qualifier before the name of the method.
func describeRollback(h *scan.Handler, qualifier string) string {
	if h == nil {
		return "Rollback: none."
	}
	return fmt.Sprintf("Rollback: %s, recorded as %s, with %s.", qualifier+h.Method, describeName(h.Name, h.Aliases), describePolicy(h.Policy))
}

func describeDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
