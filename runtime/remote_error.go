package runtime

// RemoteError is the error of a step or a rollback that has failed on a worker which uses the JSON API, such as one in Python.
// Workflow code finds it with errors.As, or asks for one Type with errors.Is and a RemoteError that has no Message.
type RemoteError struct {
	// Type is the worker's own name for this kind of error, such as "CardDeclined". It may be empty.
	Type    string
	Message string
}

func (e *RemoteError) Error() string {
	if e.Type == "" || e.Message == "" {
		return e.Type + e.Message
	}
	return e.Type + ": " + e.Message
}

// Is reports whether target is a RemoteError of the same Type, with the same Message or none.
func (e *RemoteError) Is(target error) bool {
	other, ok := target.(*RemoteError)
	return ok && other != nil && other.Type == e.Type && (other.Message == "" || other.Message == e.Message)
}
