package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Call makes one attempt. The result is the response's JSON, or else its text.
func (o *Operation) Call(ctx context.Context, r *call.Request) (any, error) {
	request, err := o.request(ctx, r, runtime.Step(ctx).IdempotencyKey)
	if err != nil {
		return nil, runtime.NonRetryable(err)
	}
	status, body, err := exchange(o.http, request, history.MaxPayload)
	value, notJSON := jq.Decode(body)
	switch {
	case status != 0 && status/100 != 2:
		return nil, &model.Failure{Code: strconv.Itoa(status), Message: cmp.Or(reason(value, r.Redact(string(body))), http.StatusText(status))}
	case errors.Is(err, history.ErrTooLarge):
		return nil, runtime.NonRetryable(err)
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(body)) == 0:
		return nil, nil
	case notJSON != nil:
		return string(body), nil
	}
	return value, nil
}

// reason returns what the body of an error says.
func reason(value any, body string) string {
	fields, _ := value.(map[string]any)
	if inner, ok := fields["error"].(map[string]any); ok {
		fields = inner
	}
	for _, key := range []string{"message", "error", "title"} {
		if text, ok := fields[key].(string); ok {
			return text
		}
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(body), " "))
}

// exchange makes a request and reads its response.
func exchange(c *http.Client, request *http.Request, limit int) (status int, body []byte, err error) {
	response, err := c.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }() // what matters has been read
	if body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1)); len(body) > limit {
		err = fmt.Errorf("%w: the response is past the limit of %d MiB", history.ErrTooLarge, limit>>20)
	}
	return response.StatusCode, body, err
}
