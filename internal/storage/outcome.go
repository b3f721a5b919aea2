package storage

import "strings"

// RollbackOutcome is how an instance's rollback ended, followed by marks for what the instance has left behind. The values are
// stored. The marks share the outcome's column so that its index finds them, and no write pays for another.
type RollbackOutcome string

// The outcomes of a rollback. An instance that has not ended, or had nothing to undo, has the empty one.
const (
	RollbackComplete RollbackOutcome = "complete"
	// RollbackFailed never has a mark. It is unsettled in any case, and programs of format 1 must still recognise it.
	RollbackFailed RollbackOutcome = "failed"
)

const (
	skippedMark = "+skipped"
	leftMark    = "+left"
)

// Marked returns a plain outcome with the marks that apply: an operator has taken an effect over, or one may stand though
// nobody meant it to.
func (o RollbackOutcome) Marked(hasSkipped, hasLeft bool) RollbackOutcome {
	if hasSkipped && o != RollbackFailed {
		o += skippedMark
	}
	if hasLeft && o != RollbackFailed {
		o += leftMark
	}
	return o
}

// Plain returns the outcome without its marks.
func (o RollbackOutcome) Plain() RollbackOutcome {
	plain, _, _ := strings.Cut(string(o), "+")
	return RollbackOutcome(plain)
}

// HasSkipped reports whether an operator has taken over one of the instance's effects.
func (o RollbackOutcome) HasSkipped() bool { return strings.Contains(string(o), skippedMark) }

// IsUnsettled reports whether the instance has an effect that needs a person.
func (o RollbackOutcome) IsUnsettled() bool {
	return o == RollbackFailed || strings.HasSuffix(string(o), leftMark)
}

// outcomes returns every value that a row can have, in order.
func outcomes() (all []RollbackOutcome) {
	for _, plain := range [...]RollbackOutcome{"", RollbackComplete} {
		all = append(all, plain, plain.Marked(false, true), plain.Marked(true, false), plain.Marked(true, true))
	}
	return append(all, RollbackFailed)
}
