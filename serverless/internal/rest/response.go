package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/call"
	"github.com/sagagen/saga/serverless/internal/httpcall"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Call makes one attempt. The result is the response's JSON, or else its text.
func (o *Operation) Call(ctx context.Context, r *call.Request) (any, error) {
	request, err := o.request(ctx, r, runtime.Step(ctx).IdempotencyKey)
	if err != nil {
		return nil, runtime.NonRetryable(err)
	}
	a, err := exchange(o.http, request, history.MaxPayload)
	switch {
	case a.status != 0 && a.status/100 != 2:
		failure := &model.Failure{Code: strconv.Itoa(a.status), Message: cmp.Or(reason(a.text(), r.Redact), http.StatusText(a.status))}
		return nil, call.NotBefore(failure, httpcall.RetryAfter(a.header))
	case errors.Is(err, history.ErrTooLarge):
		return nil, runtime.NonRetryable(err)
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(a.body)) == 0:
		return nil, nil
	case o.format1:
		return format1Result(a.body), nil
	}
	return o.result(a, r.Redact), nil
}

// result takes an object or a list for JSON under any media type, since many services label theirs wrongly. Other text that
// happens to be JSON, such as the id 12e4567, is read so only if the answer or the document says that it is. A plain number or
// boolean is one too unless the document says text, since many servers label whatever they are given as text/plain.
func (o *Operation) result(a answer, redact func(string) string) any {
	content, media := a.text(), essence(a.header.Get("Content-Type"))
	value, err := jq.Decode([]byte(content))
	if err != nil {
		if !utf8.ValidString(content) && !strings.HasPrefix(media, "text/") {
			return base64.StdEncoding.EncodeToString([]byte(redact(string(a.body))))
		}
		return content
	}
	kind := o.answerKind(a.status)
	switch value.(type) {
	case object, []any:
		return value
	case string, nil:
	default:
		if kind == "string" {
			return content
		}
	}
	if media == "" || strings.Contains(media, "json") || kind == "integer" || kind == "number" || kind == "boolean" {
		return value
	}
	if kind == "" && plainScalar.MatchString(content) {
		return value
	}
	return content
}

var plainScalar = regexp.MustCompile(`^\s*(true|false|-?\d+(\.\d+)?)\s*$`)

func (o *Operation) answerKind(status int) string {
	for _, key := range []string{strconv.Itoa(status), "2XX", "DEFAULT"} {
		if kind, declared := o.answers[key]; declared {
			return kind
		}
	}
	return ""
}

// reason returns what the body of an error says.
func reason(body string, redact func(string) string) string {
	value, _ := jq.Decode([]byte(body)) // it need not be JSON
	if inner, ok := field(value, "error").(object); ok {
		value = inner
	}
	for _, key := range []string{"message", "error", "title"} {
		if text, ok := field(value, key).(string); ok {
			return text
		}
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(redact(body)), " "))
}

// answer is a response that has been read. Its status is zero if none came.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// text returns the body in UTF-8. One that is valid as it is is left so, since servers often name a charset by default.
func (a answer) text() string {
	_, parameters, _ := mime.ParseMediaType(a.header.Get("Content-Type")) // if that fails, there is no charset
	charset, body := strings.ToLower(parameters["charset"]), a.body
	encoding, err := htmlindex.Get(charset)
	if err == nil && charset != "utf-8" && (!utf8.Valid(body) || strings.HasPrefix(charset, "utf-16")) {
		if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
			body = decoded
		}
	}
	return string(bytes.TrimPrefix(body, byteOrderMark))
}

// exchange makes a request and reads its response.
func exchange(c *http.Client, request *http.Request, limit int) (a answer, err error) {
	response, err := c.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL, _, _ = strings.Cut(failed.URL, "?") // the query may have a secret, escaped in a way of its own
	}
	if err != nil {
		return a, err
	}
	defer func() { _ = response.Body.Close() }() // what matters has been read
	a.status, a.header = response.StatusCode, response.Header
	if a.body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1)); len(a.body) > limit {
		err = fmt.Errorf("%w: the response is past the limit of %d MiB", history.ErrTooLarge, limit>>20)
	}
	return a, err
}
