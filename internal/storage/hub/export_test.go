package hub

// AwaitedByCallers returns for how many instances the hub remembers a caller.
func (r *replies) AwaitedByCallers() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.callers)
}
