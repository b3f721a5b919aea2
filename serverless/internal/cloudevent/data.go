package cloudevent

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// Data returns the event's data. What it has only as data_base64 stays in base 64; see Decoded.
func (e Event) Data() any {
	if data, ok := e["data"]; ok {
		return data
	}
	return e["data_base64"]
}

// Decoded returns the event with the data that the binary mode would give it, if its data_base64 is declared to be JSON
// or text. Any other event is returned as it is, and so is one with an error.
func (e Event) Decoded() (Event, error) {
	media := mediaType(e.Attribute("datacontenttype"))
	if e["data_base64"] == nil || e["data"] != nil || !isJSON(media) && !isText(media) {
		return e, nil
	}
	encoded, isString := e["data_base64"].(string)
	body, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil || !isString {
		return e, errors.New("the event's data_base64 is not in base 64")
	}
	decoded := maps.Clone(e)
	if len(body) == 0 {
		decoded["data"] = nil
	}
	if err := decoded.setBody(body); err != nil {
		return e, err
	}
	return decoded, nil
}

// setBody sets the data from its bytes. Under a type that says neither JSON, text nor bytes, as with curl's default, the
// data is what it looks like.
func (e Event) setBody(body []byte) error {
	media := mediaType(e.Attribute("datacontenttype"))
	opaque := media == "application/octet-stream"
	switch value, err := jq.Decode(body); {
	case len(body) == 0:
	case err != nil && isJSON(media):
		return fmt.Errorf("the event's data is not JSON: %w", err)
	case err == nil && !isText(media) && !opaque:
		e["data"] = value
	case utf8.Valid(body) && !opaque:
		e["data"] = string(body)
	default:
		e["data_base64"] = base64.StdEncoding.EncodeToString(body)
	}
	return nil
}

// mediaType returns a content type in lower case, without its parameters.
func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func isJSON(media string) bool {
	return strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
}

func isText(media string) bool {
	isXML := strings.HasSuffix(media, "/xml") || strings.HasSuffix(media, "+xml")
	return isXML || strings.HasPrefix(media, "text/") && !strings.HasSuffix(media, "json")
}
