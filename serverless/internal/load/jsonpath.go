package load

import (
	"errors"
	"regexp"
)

// jsonPath matches $.a, $..a, $['a'] and $[0], also in the braces of older versions of the specification. It does not
// match a price, such as $.50.
var jsonPath = regexp.MustCompile(`^\$(\.\.?[\pL_*\[]|\[['"*?\d])|\{\{\s*\$[.\[ ]`)

var errJSONPath = errors.New("it is JSONPath, which is not supported (in jq, $.a.b is .a.b)")

// explainSyntax names the language of a text that jq cannot parse, if that is JSONPath. Otherwise it returns err.
func explainSyntax(text string, err error) error {
	if jsonPath.MatchString(text) {
		return errJSONPath
	}
	return err
}
