package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Action names something that a user can be allowed to do. Every user may look at everything.
type Action string

// The actions on an instance have the names of their commands. Each covers its bulk form, and any option such as force.
const (
	ActionCancel        Action = "cancel"
	ActionDelete        Action = "delete"
	ActionMove          Action = "move"
	ActionPause         Action = "pause"
	ActionRestart       Action = "restart"
	ActionResume        Action = "resume"
	ActionRetryRollback Action = "retry-rollback"
	ActionSkip          Action = "skip" // give up on a rollback or an unsettled effect; also skip-rollback
	ActionTerminate     Action = "terminate"
	ActionUndo          Action = "undo"

	ActionStart     Action = "start"     // start an instance
	ActionSend      Action = "send"      // send an event, or make a call
	ActionSchedules Action = "schedules" // pause, resume, trigger or delete a schedule
	ActionVersions  Action = "versions"  // close or open a version
	ActionReindex   Action = "reindex"   // mark what older workers have left unsettled
	ActionWork      Action = "work"      // claim attempts from any queue, and report on them
)

// Actions returns every action. A later release may have more.
func Actions() []Action {
	return []Action{
		ActionCancel, ActionDelete, ActionMove, ActionPause, ActionRestart, ActionResume, ActionRetryRollback, ActionSkip,
		ActionTerminate, ActionUndo, ActionStart, ActionSend, ActionSchedules, ActionVersions, ActionReindex, ActionWork,
	}
}

// User is a person or a program that uses the dashboard.
type User struct {
	// Name is what histories and the log say of the user's actions. The default is "dashboard".
	Name string
	// May is what the user may do besides looking. It is empty for a read-only user, and Actions() for one who may do everything.
	May []Action
}

// unnamed is the name of a user who has none, such as the holder of the token from WithToken.
const unnamed = "dashboard"

// WithUser leaves it to the application to say who is asking, and what they may do. identify is called for each request that has
// none of the dashboard's own tokens or sessions, and must not read its body. If it returns false, the answer is 401.
//
// The dashboard cannot tell what identify relies on, so it still answers only on loopback and under the names from WithHosts.
func WithUser(identify func(*http.Request) (user User, ok bool)) Option {
	return option(func(a *access) { a.identify = identify })
}

// as returns the server for a request of the user.
func (s *server) as(user User) *server {
	user.Name = cmp.Or(user.Name, unnamed)
	if s.isReadOnly {
		user.May = nil
	}
	own := *s
	own.user, own.admin, own.readOnly = user, s.admin.As(user.Name, ""), len(user.May) == 0
	return &own
}

// because returns the user's Admin with a reason for its actions. A page needs no call of it: s.admin has the form's field "reason".
func (s *server) because(reason string) *runtime.Admin { return s.admin.As(s.user.Name, reason) }

// may reports whether the user may take the action with the name, which is that of a bulk.Action or of one of the constants above.
// It is for deciding what a page offers. Requests are checked before they reach a handler; see actionsOf.
func (s *server) may(action string) bool { return s.user.may(Action(action)) }

// may keeps an action that it does not know for those who may do everything.
func (u User) may(action Action) bool {
	if action == "skip-rollback" { // a skip that names no step
		action = ActionSkip
	}
	if all := Actions(); !slices.Contains(all, action) {
		return !slices.ContainsFunc(all, func(a Action) bool { return !slices.Contains(u.May, a) })
	}
	return slices.Contains(u.May, action)
}
