package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"
)

// CheckText says where v has text that is not UTF-8. JSON cannot hold such text, so data, which is v's encoding, has
// U+FFFD in place of each wrong byte, and two keys of a map may have become one.
func CheckText(v any, data json.RawMessage) error {
	const advice = "which JSON cannot hold; convert it, or use []byte"
	if !utf8.Valid(data) {
		return errors.New("it has text that is not UTF-8, " + advice)
	}
	if path := invalidMessageText(v, data); path != "" {
		return fmt.Errorf("%s has text that is not UTF-8, which JSON cannot hold; convert it, or make the field bytes", path)
	}
	// The encoder writes this escape for a wrong byte, and writes a real U+FFFD as it is.
	if !bytes.Contains(data, []byte(`\ufffd`)) {
		return nil
	}
	var err error
	in := inspector{visit: func(part reflect.Value, at *path) bool {
		if err == nil && part.Kind() == reflect.String && !utf8.ValidString(part.String()) {
			err = fmt.Errorf("%s has text that is not UTF-8, %s", cmp.Or(at.String(), "it"), advice)
		}
		return err == nil
	}}
	in.inspect(reflect.ValueOf(v), nil)
	return err
}
