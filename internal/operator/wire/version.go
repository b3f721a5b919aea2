package wire

import (
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/runtime"
)

// Versions is a runtime.VersionReport.
type Versions struct {
	Versions []VersionInfo     `json:"versions"`
	Blocked  []BlockedWorkflow `json:"blocked,omitempty"`
}

// NewVersions converts a report.
func NewVersions(r runtime.VersionReport) Versions {
	return Versions{lists.Map(r.Versions, newVersionInfo), lists.Map(r.Blocked, func(b runtime.BlockedWorkflow) BlockedWorkflow { return BlockedWorkflow(b) })}
}

// VersionInfo is a runtime.VersionInfo. CanStop is never left out, since scripts act on it.
type VersionInfo struct {
	Version   string        `json:"version"`
	Workers   int           `json:"workers"`
	Closed    bool          `json:"closed,omitempty"`
	CanStop   bool          `json:"can_stop"`
	Unchecked bool          `json:"unchecked,omitempty"`
	Unserved  bool          `json:"unserved,omitempty"`
	Needs     []VersionNeed `json:"needs,omitempty"`
}

func newVersionInfo(v runtime.VersionInfo) VersionInfo {
	return VersionInfo{v.Version, v.Workers, v.Closed, v.CanStop(), v.Unchecked, v.Unserved(), lists.Map(v.Needs, newVersionNeed)}
}

// VersionNeed is a runtime.VersionNeed.
type VersionNeed struct {
	Kind     runtime.NeedKind `json:"kind"`
	Workflow string           `json:"workflow,omitempty"`
	Queue    string           `json:"queue,omitempty"`
	Count    int              `json:"count,omitempty"`
	More     bool             `json:"more,omitempty"`
	Example  *Ref             `json:"example,omitempty"`
	Unserved bool             `json:"unserved,omitempty"`
}

func newVersionNeed(n runtime.VersionNeed) VersionNeed {
	out := VersionNeed{Kind: n.Kind, Workflow: n.Workflow, Queue: n.Queue, Count: n.N, More: n.More, Unserved: n.Unserved}
	if n.Example != "" {
		out.Example = new(NewRef(n.Example))
	}
	return out
}

// BlockedWorkflow is a runtime.BlockedWorkflow.
type BlockedWorkflow struct {
	Workflow string   `json:"workflow"`
	Versions []string `json:"versions"`
	N        int      `json:"count"`
	More     bool     `json:"more,omitempty"`
}

// VersionAction is the answer to closing or opening a version.
type VersionAction struct {
	Version string `json:"version"`
	Action  string `json:"action"`
}
