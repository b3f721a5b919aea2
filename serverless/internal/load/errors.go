package load

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

func (l *loader) readError(o *object) {
	e := model.Error{Name: o.Get("name").Scalar(), Code: o.text("code")}
	e.Timeout = timeoutName.MatchString(cmp.Or(e.Code, e.Name))
	if e.Code != "" && e.Code != "*" {
		e.Pattern = l.errorPattern(o.at("code"), e.Code)
	}
	l.errors[e.Name] = e
}

var (
	// anyException has the Java classes that every failure in SonataFlow belongs to.
	anyException   = []string{"java.lang.Throwable", "java.lang.Exception", "java.lang.RuntimeException"}
	exceptionClass = regexp.MustCompile(`^([a-z]\w*\.){2,}[A-Z][\w$]*Exception$`)
	prefixedStatus = regexp.MustCompile(`^(?i:HTTP):(\d{3})$`)
)

// errorPattern returns the regular expression that a code stands for in SonataFlow.
func (l *loader) errorPattern(at source.Position, code string) string {
	if status := prefixedStatus.FindStringSubmatch(code); status != nil {
		return status[1]
	}
	switch {
	case slices.Contains(anyException, code):
		return ".*"
	case exceptionClass.MatchString(code) && !timeoutName.MatchString(code):
		l.warn(at, "the code %s is a Java class, so only a function that fails with that very code raises this error", code)
	case strings.ContainsAny(code, `\[(|*+?{^$`): // a dot alone is more likely to be punctuation
		if _, err := regexp.Compile(code); err == nil {
			return code
		}
		l.warn(at, "the code %.100q is not a regular expression as Go has them, so it is taken as plain text", code)
	}
	return regexp.QuoteMeta(code)
}

func (l *loader) errorList(names []*source.Node) model.Errors {
	return lists.Unique(lists.Map(names, func(n *source.Node) model.Error {
		if _, defined := l.errors[n.Text]; n.Text == "*" && !defined {
			return model.Error{Name: "*"}
		}
		return l.errors[l.reference(n, "error")]
	}))
}

// failingEnds reads metadata.errorMessage, with which SonataFlow makes the ends of a state fail the instance.
func (l *loader) failingEnds(o *object, s *model.State) {
	n := o.Get("metadata").Get("errorMessage")
	ends := lists.Filter(s.Exits(), func(e *model.Exit) bool { return e.Next == "" && e.ContinueAs == nil })
	if n == nil || n.Kind != source.String || len(ends) == 0 {
		return
	}
	if s.Compensates {
		l.warn(n.Position, "errorMessage has no effect in a state that is usedForCompensation")
		return
	}
	message := l.template(n, "errorMessage", false)
	for _, e := range ends {
		e.ErrorMessage = message
	}
}
