package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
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
	if !bytes.Contains(data, []byte(`\u`)) {
		return nil
	}
	hasReplacement := false
	for _, escape := range escapes.FindAllSubmatch(data, -1) {
		if escape[1] != nil {
			return fmt.Errorf("it has half of a surrogate pair, %s, which is no character", escape[0])
		}
		// The encoder writes this escape for a wrong byte, and writes a real U+FFFD as it is.
		hasReplacement = hasReplacement || string(escape[0]) == `\ufffd`
	}
	if !hasReplacement {
		return nil
	}
	if where, isWrong := findWrongText(v); isWrong {
		return fmt.Errorf("%s has text that is not UTF-8, %s", cmp.Or(where, "it"), advice)
	}
	return nil
}

// escapes matches JSON's escapes. Its group is a surrogate that is not one of a pair.
var escapes = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)|\\u....|\\.`)

// findWrongText looks for the cause of an escaped U+FFFD in a value's JSON. If there is none to be seen, a marshaler has
// had the wrong text.
func findWrongText(v any) (where string, isWrong bool) {
	isMeant := false
	in := inspector{visit: func(part reflect.Value, at *path) bool {
		var text string
		if part.Kind() == reflect.Slice && part.Type().Elem().Kind() == reflect.Uint8 {
			text = string(part.Bytes())
		} else if part.Kind() == reflect.String {
			if text = part.String(); !isWrong && !utf8.ValidString(text) {
				where, isWrong = at.String(), true
			}
		}
		isMeant = isMeant || strings.Contains(text, `\ufffd`) || strings.Contains(text, "\uFFFD")
		return !isWrong && text == ""
	}}
	in.inspect(reflect.ValueOf(v), nil)
	return where, isWrong || !isMeant
}
