package load

import (
	"regexp"

	"github.com/sagagen/saga/serverless/internal/jq"
)

// The first alternative passes over strings, and the second over fields and variables.
var nowCall = regexp.MustCompile(jqStringPattern + `|[.$]\w+|\bnow\( *\)`)

// withPlainNow writes SonataFlow's now() as jq has it. What is jq already stays as it is.
func withPlainNow(text string) string {
	plain := nowCall.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == 'n' {
			return "now"
		}
		return match
	})
	if plain == text {
		return text
	}
	if _, err := jq.Inspect(text); err == nil {
		return text
	}
	return plain
}
