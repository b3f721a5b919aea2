package payload

import (
	"bytes"
	"encoding/json"
	"reflect"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// isTime reports whether t is time.Time, or is defined as it.
func isTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) }

// withFixedZone returns t at the same offset, in a zone that does not depend on the machine.
func withFixedZone(t time.Time) time.Time {
	if t.Location() != time.Local {
		return t
	}
	_, offset := t.Zone()
	return t.In(time.FixedZone("", offset))
}

// keepInstants corrects the times in a value's JSON whose offsets are not whole minutes, as in most zones before 1900
// and so in a zero time that was made local. RFC 3339 has no room for the seconds, and leaving them out of the offset
// alone would move the instant.
func keepInstants(v reflect.Value, data json.RawMessage) json.RawMessage {
	if !v.IsValid() || !contentsOf(v.Type()).times {
		return data
	}
	in := inspector{visit: func(part reflect.Value, _ *path) bool {
		if part.Type() != timeType || !part.CanInterface() {
			return contentsOf(part.Type()).times
		}
		t := part.Interface().(time.Time)
		if _, offset := t.Zone(); offset%60 != 0 {
			written := t.AppendFormat(nil, time.RFC3339Nano)
			correct := t.In(time.FixedZone("", offset-offset%60)).AppendFormat(nil, time.RFC3339Nano)
			data = bytes.ReplaceAll(data, written, correct)
		}
		return false
	}}
	in.inspect(v, nil)
	return data
}
