package call

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// Sysout returns the handler that prints a line: the argument "message", or else all the data.
func Sysout(w io.Writer) Handler {
	var mu sync.Mutex
	return func(_ context.Context, r *Request) (any, error) {
		line := r.Data
		if arguments, ok := line.(map[string]any); ok && r.Explicit && arguments["message"] != nil {
			line = arguments["message"]
		}
		mu.Lock()
		defer mu.Unlock()
		_, err := fmt.Fprintln(w, r.Redact(jq.Text(line)))
		return nil, err
	}
}
