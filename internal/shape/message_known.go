package shape

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/protobuf"
)

// protojson gives protobuf's well-known types forms of their own, such as "1.5s" for a Duration. encoding/json writes most
// of them like any other message, as in {"seconds":1,"nanos":500000000}.
const (
	wellKnown    = "google.protobuf."
	anyMessage   = wellKnown + "Any"
	valueMessage = wellKnown + "Value"
	nullEnum     = wellKnown + "NullValue"
)

// holdsNull reports whether null is a value of the field, and not the lack of one.
func holdsNull(field protobuf.Field) bool {
	return !field.List && field.Key == "" && (field.Type == valueMessage || field.Type == nullEnum)
}

// fitWellKnown reports false for a message that has no form of its own.
func (f *messageFitter) fitWellKnown(name string, at location, data json.RawMessage) (fitted json.RawMessage, ok bool) {
	short, ok := strings.CutPrefix(name, wellKnown)
	if !ok {
		return nil, false
	}
	switch short {
	case "Any":
		return f.fitAny(at, data), true
	case "Timestamp":
		return f.fitTimestamp(name, at, data), true
	case "Duration":
		return f.fitDuration(name, at, data), true
	case "FieldMask":
		return f.fitFieldMask(name, at, data), true
	case "BoolValue", "BytesValue", "DoubleValue", "FloatValue", "Int32Value", "Int64Value", "StringValue", "UInt32Value", "UInt64Value":
		return f.fitWrapper(name, at, data), true
	case "Struct", "ListValue", "Value":
		if found := kindOf(data); short == "Struct" && found != Object || short == "ListValue" && found != Array {
			f.wrongKind(at, data, name)
		}
		return data, true
	}
	return nil, false
}

// fitAny fits what an Any holds to the message that it names. A sender that has only the schema cannot know which
// messages the reader links, so it asks only for a name.
func (f *messageFitter) fitAny(at location, data json.RawMessage) json.RawMessage {
	const typeKey = "@type"
	members := membersOf(data)
	url := textOf(members[typeKey])
	switch {
	case kindOf(data) != Object:
		return f.wrongKind(at, data, anyMessage)
	case len(members) == 0:
		return data
	case url == "":
		f.report(at.path, `is a google.protobuf.Any with no "@type"`, "restore the message that wrote it")
		return data
	case !f.schema.CanResolve():
		return data
	}
	held := f.schema.Resolve(url)
	if held == nil {
		f.report(at.path, fmt.Sprintf("holds a %s, which this program does not link", url), "import the Go package of that message")
		return data
	}
	defer func(outer *protobuf.Schema) { f.schema = outer }(f.schema)
	f.schema = held

	delete(members, typeKey)
	if value, isOnly := members["value"]; isOnly && len(members) == 1 {
		if fitted, ok := f.fitWellKnown(held.Root, at.field("value"), value); ok {
			return encodeQuietly(map[string]any{typeKey: url, "value": fitted})
		}
	}
	at.route = join(at.route, held.Root) // the elements of a list may hold different messages
	fitted := f.fitFields(held.Root, at, members)
	fitted[typeKey] = encodeQuietly(url)
	return encodeQuietly(fitted)
}

// readFields decodes a well-known type that was written like any other message.
func (f *messageFitter) readFields(name string, at location, data json.RawMessage, into any) {
	_ = json.Unmarshal(encodeQuietly(f.fitFields(name, at, membersOf(data))), into) // fitFields reports what would fail
}

type secondsAndNanos struct{ Seconds, Nanos int64 }

func (f *messageFitter) fitTimestamp(name string, at location, data json.RawMessage) json.RawMessage {
	t, err := time.Parse(time.RFC3339Nano, textOf(data))
	isValid := err == nil
	if kindOf(data) == Object {
		var parts secondsAndNanos
		f.readFields(name, at, data, &parts)
		t, isValid = time.Unix(parts.Seconds, parts.Nanos), parts.Nanos >= 0 && parts.Nanos < 1e9
	}
	if t = t.UTC(); !isValid || t.Year() < 1 || t.Year() > 9999 {
		f.report(at.path, "is not a time such as 2030-01-31T12:00:00Z", restoreType)
		return data
	}
	return encodeQuietly(t)
}

var durationText = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d{1,9}))?s$`)

func (f *messageFitter) fitDuration(name string, at location, data json.RawMessage) json.RawMessage {
	const mostSeconds = 315_576_000_000 // ten thousand years
	text := textOf(data)
	if kindOf(data) == Object {
		var parts secondsAndNanos
		f.readFields(name, at, data, &parts)
		if text = fmt.Sprintf("%d.%09ds", parts.Seconds, parts.Nanos); parts.Seconds <= 0 && parts.Nanos < 0 {
			text = fmt.Sprintf("-%d.%09ds", -parts.Seconds, -parts.Nanos)
		}
	}
	if match := durationText.FindStringSubmatch(text); match != nil {
		sign, fraction := match[1], match[3]+strings.Repeat("0", 9-len(match[3]))
		if seconds, err := strconv.ParseInt(match[2], 10, 64); err == nil && seconds <= mostSeconds {
			return encodeQuietly(fmt.Sprintf("%s%d.%ss", sign, seconds, fraction))
		}
	}
	f.report(at.path, `is not a duration such as "1.5s"`, restoreType)
	return data
}

var (
	snakeCasePath = regexp.MustCompile(`^[a-z](_?[a-z]|\d|\.[a-z])*$`)
	wordBreak     = regexp.MustCompile(`_[a-z]`)
	fieldMaskText = regexp.MustCompile(`^([a-zA-Z][a-zA-Z\d]*([.,][a-zA-Z][a-zA-Z\d]*)*)?$`)
)

// fitFieldMask returns the paths in camel case, with commas between them.
func (f *messageFitter) fitFieldMask(name string, at location, data json.RawMessage) json.RawMessage {
	text, isValid := textOf(data), kindOf(data) == String
	if kindOf(data) == Object {
		var mask struct{ Paths []string }
		f.readFields(name, at, data, &mask)
		isValid = !slices.ContainsFunc(mask.Paths, func(path string) bool { return !snakeCasePath.MatchString(path) })
		text = wordBreak.ReplaceAllStringFunc(strings.Join(mask.Paths, ","), func(s string) string { return strings.ToUpper(s[1:]) })
	}
	if !isValid || !fieldMaskText.MatchString(text) {
		f.report(at.path, `is not a field mask such as "id,billTo.city"`, restoreType)
		return data
	}
	return encodeQuietly(text)
}

func (f *messageFitter) fitWrapper(name string, at location, data json.RawMessage) json.RawMessage {
	kind := f.schema.Messages[name].Fields["value"].Kind
	if kindOf(data) != Object {
		return f.fitScalar(kind, at, data)
	}
	switch value := f.fitFields(name, at, membersOf(data))["value"]; {
	case value != nil:
		return value
	case kind == "bool":
		return json.RawMessage("false")
	case kind == "string" || kind == "bytes":
		return json.RawMessage(`""`)
	}
	return json.RawMessage("0")
}
