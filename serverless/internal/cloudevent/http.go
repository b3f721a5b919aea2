package cloudevent

import (
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// ContentType is that of the structured mode.
const ContentType = "application/cloudevents+json"

// ErrMode says that a request is in no mode that is supported.
var ErrMode = errors.New("send one CloudEvent, as " + ContentType + " or with Ce- headers")

// FromHTTP reads an event in the structured or the binary mode. Plain JSON counts as structured. Each takes a header
// that a web page cannot send to another site unasked.
func FromHTTP(header http.Header, body []byte) (Event, error) {
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	switch binary := header.Get("Ce-Specversion") != ""; {
	case media == ContentType, media == "application/json" && !binary:
		return Parse(body)
	case !binary:
		return nil, ErrMode
	}
	e := Event{}
	for key, values := range header {
		if name, ok := strings.CutPrefix(strings.ToLower(key), "ce-"); ok {
			if value, err := url.PathUnescape(values[0]); err == nil && utf8.ValidString(value) {
				e[name] = value
			} else {
				e[name] = values[0]
			}
		}
	}
	if media != "" {
		e["datacontenttype"] = header.Get("Content-Type")
	}
	switch data, err := jq.Decode(body); {
	case len(body) == 0:
	case strings.HasSuffix(media, "json") && err != nil:
		return nil, fmt.Errorf("the event's data is not JSON: %w", err)
	case err == nil && !strings.HasPrefix(media, "text/plain") && media != "application/octet-stream":
		e["data"] = data
	case utf8.Valid(body) && media != "application/octet-stream":
		e["data"] = string(body)
	default:
		e["data_base64"] = base64.StdEncoding.EncodeToString(body)
	}
	return e, nil
}
