package sqlstore

// SetFew lets a small test reach what a list does among many instances.
func SetFew(n int) (restore func()) {
	old := fewCandidates
	fewCandidates = n
	return func() { fewCandidates = old }
}
