package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// scope names one Scope, one call's function or one function of a Race, among those of its run.
type scope string

// The first letters of their names.
const (
	plainScope  = "s"
	branchScope = "b"
)

func callScope(letter int) scope { return scope("c" + strconv.Itoa(letter)) }

func (s scope) isPlain() bool  { return strings.HasPrefix(string(s), plainScope) }
func (s scope) isBranch() bool { return strings.HasPrefix(string(s), branchScope) }

func within(outer []scope, s scope) []scope { return append(slices.Clip(outer), s) }

// scopeError tells the checker which scope a rollback is for.
type scopeError struct {
	Scope scope
	// MayKeep says that the scope is inside a race and has a Commit, which the history shows only once the race is won.
	MayKeep bool
	Err     error
}

func (e *scopeError) Error() string { return fmt.Sprintf("scope %s: %v", e.Scope, e.Err) }
func (e *scopeError) Unwrap() error { return e.Err }

// leave returns the result of the innermost of the scopes, which is that of the statement n.
func leave(n *node, scopes []scope, err error) error {
	if err == nil {
		return nil
	}
	s := scopes[len(scopes)-1]
	mayKeep := !s.isBranch() && slices.ContainsFunc(scopes, scope.isBranch) && n.has(func(n *node) bool { return n.kind == commitNode || n.commits })
	return &scopeError{s, mayKeep, err}
}
