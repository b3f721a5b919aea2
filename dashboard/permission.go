package dashboard

import (
	"net/http"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/call"
)

// unlisted stands for the action of a route that actionsOf does not know. Only a user who may do everything may take it.
const unlisted Action = ""

// actionsOf returns what the user must be allowed for a request to reach its handler. It is the one table of permissions, for pages
// and the API. A page that only leads to an action needs what that action needs.
func actionsOf(to *route, r *http.Request) []Action {
	switch to.path {
	case "/action":
		if !r.Form.Has("do") {
			return []Action{unlisted}
		}
		// Both the address and the body can name an action.
		return lists.Map(r.Form["do"], func(name string) Action { return Action(name) })
	case "/stop", "/finish":
		return nil // permitJob goes by the job's action
	case "/start":
		return []Action{ActionStart}
	case "/send", "/call", apiRoot + "/instance/call":
		return []Action{ActionSend}
	case "/schedule":
		return []Action{ActionSchedules}
	case "/version":
		return []Action{ActionVersions}
	}
	if to.method == http.MethodGet {
		return nil
	}
	switch noun, verb, _ := strings.Cut(strings.TrimPrefix(to.path, apiRoot+"/"), "/"); noun {
	case "instance":
		return []Action{Action(verb)}
	case "selection", "jobs", "job":
		return nil // the handler goes by the action in the body, or by the job's
	case "instances":
		return []Action{ActionStart}
	case "schedule":
		return []Action{ActionSchedules}
	case "version":
		return []Action{ActionVersions}
	case "reindex":
		return []Action{ActionReindex}
	case "attempt":
		return []Action{ActionWork}
	}
	return []Action{unlisted}
}

// permitRoute is the check that every request passes before its handler. Whatever actionsOf says, a read-only user can only GET.
func (s *server) permitRoute(to *route, r *http.Request) error {
	if s.readOnly && to.method != http.MethodGet {
		return s.permit(unlisted)
	}
	return s.permit(actionsOf(to, r)...)
}

// permit returns a refusal unless the user may take all the actions. A handler calls it only for an action that the route does not
// tell.
func (s *server) permit(actions ...Action) error {
	for _, action := range actions {
		switch {
		case s.user.may(action):
		case s.isReadOnly:
			return errReadOnly
		case s.readOnly:
			return refusal(http.StatusForbidden, "%.255q has read-only access", s.user.Name)
		case action == unlisted:
			return refusal(http.StatusForbidden, "%.255q may only take the actions %q", s.user.Name, s.user.May)
		default:
			return refusal(http.StatusForbidden, "%.255q may not take the action %.80q, only %q", s.user.Name, action, s.user.May)
		}
	}
	return nil
}

// permitStart checks the or_start of an event or a call, which may be nil.
func (s *server) permitStart(start *call.Start) error {
	if start == nil {
		return nil
	}
	return s.permit(ActionStart)
}
