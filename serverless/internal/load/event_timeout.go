package load

import (
	"regexp"
	"slices"

	"github.com/sagagen/saga/serverless/internal/model"
)

// timeoutName matches the interpreter's own code for a timeout, and the two that SonataFlow has used.
var timeoutName = regexp.MustCompile(`(?i)^(timeout|TimedOut|(.*\.)?TimerExpiredException)$`)

func namesTimeout(e model.Error) bool {
	return timeoutName.MatchString(e.Code) || timeoutName.MatchString(e.Name)
}

// routeEventTimeouts picks the handler that each callback and event state takes when its events do not come in time.
func (l *loader) routeEventTimeouts() {
	decides := map[string]bool{} // the states that look at the data, and so can tell that no event came
	for _, s := range l.wf.States {
		decides[s.Name] = s.Conditions != nil
	}
	for _, s := range l.wf.States {
		isStart := s.Name == l.wf.Start && s.Type == model.OnEvents // its instance ends if the events do not come
		i := slices.IndexFunc(s.OnErrors, func(h model.Handler) bool { return slices.ContainsFunc(h.Errors, namesTimeout) })
		switch {
		case s.EventTimeout == 0:
		case s.Type == model.Switch && s.Exit != nil: // after a timeout it takes its default condition
		case i >= 0:
			s.OnErrors[i].EventTimeout = true
		case s.Exit == nil, isStart, decides[s.Exit.Next]:
		case len(s.OnErrors) > 0:
			l.warn(s.At, "after its eventTimeout, the state %q goes on as if its event had come, since no entry of onErrors names a timeout "+
				"(* does not). To handle it, name an error with the code TimedOut", s.Name)
		}
	}
}
