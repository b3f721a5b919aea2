package storage

import "strings"

// versionMark stands between a workflow's name and a version in a line's name.
const versionMark = "\x00@"

// MaxLine is the most bytes that the name of a line may have.
const MaxLine = 255

// LineOf returns the name under which a workflow's instances wait for a worker of the version. For no version it is the
// workflow's own name. Wherever Queue and Unfinished speak of a workflow, they mean such a name.
func LineOf(workflow, version string) string {
	if version == "" {
		return workflow
	}
	return workflow + versionMark + version
}

// SplitLine is the inverse of LineOf.
func SplitLine(line string) (workflow, version string) {
	workflow, version, _ = strings.Cut(line, versionMark)
	return workflow, version
}

// Line returns the name under which the instance waits for a worker.
func (in *Instance) Line() string { return LineOf(in.Workflow, in.Version) }

// PinnedLines returns two names between which, in the order of bytes, lie exactly the lines of a workflow's versions.
func PinnedLines(workflow string) (after, before string) {
	last := len(versionMark) - 1
	return workflow + versionMark, workflow + versionMark[:last] + string(versionMark[last]+1)
}

// Admits reports whether a worker of the version may take the route's attempts. One that has no version takes those of all runs.
func (r Route) Admits(version string) bool {
	return r.Version == "" || version == "" || r.Version == version
}
