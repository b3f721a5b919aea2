package history

// Reuse says when a start may begin a new run of an instance that has ended. The values are stored in published definitions.
type Reuse string

// The policies.
const (
	ReuseNever  Reuse = ""
	ReuseEnded  Reuse = "ended"
	ReuseFailed Reuse = "failed"
)

// Flags returns the policy as a ChildStarted has it.
func (r Reuse) Flags() Flags {
	return ReusesEnded.If(r == ReuseEnded) | ReusesFailed.If(r == ReuseFailed)
}

// Reuse returns, for a ChildStarted, the policy of the child's workflow as the parent's code knew it.
func (e *Event) Reuse() Reuse {
	switch {
	case e.Flags.Has(ReusesEnded):
		return ReuseEnded
	case e.Flags.Has(ReusesFailed):
		return ReuseFailed
	}
	return ReuseNever
}
