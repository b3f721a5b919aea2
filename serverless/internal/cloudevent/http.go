package cloudevent

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/binding/spec"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
)

// ContentType is that of the structured mode.
const ContentType = "application/cloudevents+json"

// ErrMode says that a request is in no mode that is supported.
var ErrMode = errors.New("send one CloudEvent, as " + ContentType + " or with Ce- headers")

// FromHTTP reads an event in the structured or the binary mode. Plain JSON counts as structured. Each takes a header
// that a web page cannot send to another site unasked.
//
// The SDK tells the mode and maps headers to attributes. Its own type for an event is not used, since that refuses
// attributes which senders do write, such as integers past 32 bits, names with a hyphen, and times with no zone.
func FromHTTP(ctx context.Context, header http.Header, body []byte) (Event, error) {
	header = decodeHeaders(header)
	message, media := cehttp.NewMessage(header, nil), mediaType(header.Get("Content-Type"))
	switch mode, version := message.ReadEncoding(), header.Get("Ce-Specversion"); {
	case mode == binding.EncodingBinary && !strings.HasPrefix(media, "application/cloudevents"):
		e := Event{}
		if err := message.ReadBinary(ctx, attributeWriter(e)); err != nil {
			return nil, err
		}
		return e, e.setBody(body)
	case mode == binding.EncodingStructured, media == "application/json" && version == "":
		e, err := Parse(body)
		if err == nil {
			_, err = e.Decoded()
		}
		return e, err
	case mode == binding.EncodingUnknown && version != "":
		return nil, checkVersion(version)
	}
	return nil, ErrMode
}

// decodeHeaders returns the headers of the binding, with their values decoded. The SDK leaves that to its caller.
func decodeHeaders(header http.Header) http.Header {
	decoded := http.Header{}
	for key, values := range header {
		if name, ok := strings.CutPrefix(strings.ToLower(key), "ce-"); ok && name != "" && len(values) > 0 {
			decoded.Set(key, decodeValue(values[0]))
		}
	}
	if contentType := header.Get("Content-Type"); contentType != "" {
		decoded.Del("Ce-Datacontenttype")
		decoded.Set("Content-Type", contentType)
	}
	return decoded
}

var (
	quotedString = regexp.MustCompile(`^"((?:[^"\\]|\\.)*)"$`)
	quotedPair   = regexp.MustCompile(`\\(.)`)
)

// decodeValue removes the quotes around a value, and then one round of percent-encoding. Many senders encode nothing, so
// quotes within a value stay, and so does a value that is no valid encoding, such as 100%.
func decodeValue(value string) string {
	if match := quotedString.FindStringSubmatch(value); match != nil {
		value = quotedPair.ReplaceAllString(match[1], "$1")
	}
	if decoded, err := url.PathUnescape(value); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return value
}

// attributeWriter is the binding.BinaryWriter that collects a message's attributes in an Event.
type attributeWriter Event

func (w attributeWriter) SetAttribute(a spec.Attribute, value any) error {
	return w.SetExtension(a.Name(), value)
}

func (w attributeWriter) SetExtension(name string, value any) error {
	w[strings.ToLower(name)] = value
	return nil
}

func (attributeWriter) Start(context.Context) error { return nil }
func (attributeWriter) SetData(io.Reader) error     { return nil }
func (attributeWriter) End(context.Context) error   { return nil }
