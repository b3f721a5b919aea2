package wire

import (
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/internal/operator/triage"
	"github.com/sagagen/saga/runtime"
)

// Action is the answer to an action on one instance.
type Action struct {
	Ref
	Action string `json:"action"`
}

// NewAction returns the answer to the action of a name.
func NewAction(name, id string) Action { return Action{NewRef(id), name} }

// CommandOf returns the name of the command, and of the API's route, that takes an action. Both kinds of skip have one.
func CommandOf(action bulk.Action) string {
	if action.Name == bulk.SkipStep("", 0, "").Name {
		return bulk.SkipRollback("").Name
	}
	return action.Name
}

// Overview is the state of a store at a glance.
type Overview struct {
	Counts   []Count      `json:"counts"`
	Workers  []WorkerInfo `json:"workers"`
	Troubles []Trouble    `json:"troubles"`
	// Unsettled has the effects that are left. They are no troubles, since alerts rely on what that key has meant so far.
	Unsettled []Trouble  `json:"unsettled,omitempty"`
	Clashes   []Clash    `json:"clashes,omitempty"`
	Unserved  []Shortage `json:"unserved,omitempty"`
}

// Clash is a workflow's name that live workers have from several packages.
type Clash struct {
	Workflow string   `json:"workflow"`
	Packages []string `json:"packages"`
}

// NewClashes returns the clashes among workflows.
func NewClashes(workflows []runtime.WorkflowInfo) (clashes []Clash) {
	for _, w := range workflows {
		if len(w.Clash) > 0 {
			clashes = append(clashes, Clash{Workflow: w.Name, Packages: w.Clash})
		}
	}
	return clashes
}

// Trouble is the instances of a workflow that need a person in the same way, at the same step.
type Trouble struct {
	Kind     string  `json:"kind"` // rollback_failed, rollback_retrying or stuck, or else unsettled
	Workflow string  `json:"workflow"`
	Step     string  `json:"step,omitempty"`
	Count    int     `json:"count"`
	More     bool    `json:"more,omitempty"`
	Causes   []Cause `json:"causes,omitempty"`
	// Filter is the query that selects them in the API.
	Filter string `json:"filter"`
}

// Cause is an error that some of them share, in the words of one.
type Cause struct {
	Message string `json:"message"`
	Count   int    `json:"count"`
	Example Ref    `json:"example"`
	Filter  string `json:"filter"`
}

// NewTrouble converts a trouble that has been explained.
func NewTrouble(t *triage.Trouble) Trouble {
	return Trouble{
		Kind: string(t.Kind), Workflow: t.Filter.Workflow, Step: t.Filter.Step, Count: t.Amount.N, More: t.Amount.More,
		Filter: format.Filter(t.Filter).Encode(),
		Causes: lists.Map(t.Causes, func(c *triage.Cause) Cause {
			return Cause{Message: c.Message, Count: c.N, Example: NewRef(c.Example), Filter: format.Filter(c.Filter).Encode()}
		}),
	}
}

// Migration is the answer to a migration, or to a request for its SQL.
type Migration struct {
	Dialect string `json:"dialect"` // mysql or sqlite
	Applied bool   `json:"applied"`
	SQL     string `json:"sql,omitempty"`
}

// Listening says where a server is.
type Listening struct {
	URL string `json:"url"`
}

// Started is the answer to a start.
type Started struct {
	Ref
	// Existed says that the id had been started with the same input before, so that nothing has started now.
	Existed bool `json:"existed,omitempty"`
}

// Reindexed is the answer to a reindexing.
type Reindexed struct {
	Marked int `json:"marked"`
}
