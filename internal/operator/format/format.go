// Package format writes the numbers, texts and filters that both the command line and the dashboard show. It must not
// know about terminals or HTTP, and it reads nothing from a store.
package format

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sagagen/saga/internal/definition"
	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/runtime"
)

// StateKey is the key of the published value that is a workflow's state.
const StateKey = engine.StateKey

// Number writes n with commas between the thousands.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Plural writes n and a noun whose plural ends in s.
func Plural(n int, noun string) string { return english.Plural(n, noun, noun+"s") }

// Visible makes stored text safe to show. Control characters, marks that reorder or hide text, and bytes that are not
// UTF-8 are written as Go's escapes, so two different texts never look alike. The characters in keep stay as they are.
func Visible(text, keep string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; strings.Contains(keep, char) || unicode.IsPrint(r) && utf8.ValidString(char) {
			b.WriteString(char)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(char), `"`))
		}
		text = text[size:]
	}
	return b.String()
}

// Awaited returns the Step of a wait or of a select in words. A select's has the names of all its events.
func Awaited(step string) string {
	if step == "" {
		return ""
	}
	return english.WordSeries(strings.Split(step, ","), "or")
}

// IsAboutQueue reports whether an event says that an attempt has been put on a queue, or has come back with no result.
func IsAboutQueue(kind runtime.EventKind) bool {
	return kind == runtime.AttemptOffered || kind == runtime.AttemptWithdrawn || kind == runtime.AttemptLost
}

// KeySource says where a workflow's Key takes the concurrency key from. It is empty if there is none.
func KeySource(key string) string {
	switch key {
	case "":
		return ""
	case definition.WholeInput:
		return "the input"
	}
	return "the input's field " + key
}

// Reuse says what a workflow's Reuse means. It is empty if ids are not reused.
func Reuse(policy string) string {
	switch history.Reuse(policy) {
	case history.ReuseEnded:
		return "a start with the id of an instance that has ended runs it again"
	case history.ReuseFailed:
		return "a start with the id of an instance that has ended without completing runs it again"
	}
	return policy
}

// Filter returns the parts of a filter that are set, under the names of the API's parameters.
func Filter(f runtime.Filter) url.Values {
	parts := url.Values{}
	texts := map[string]string{
		"workflow": f.Workflow, "version": f.Version, "rollback": string(f.Rollback), "step": f.Step, "id_prefix": f.IDPrefix,
		"error": f.Error, "cause": f.Cause,
	}
	for name, isSet := range map[string]bool{"unsettled": f.Unsettled, "skipped": f.Skipped} {
		if isSet {
			parts.Set(name, "true")
		}
	}
	for name, value := range texts {
		if value != "" {
			parts.Set(name, value)
		}
	}
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			parts.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	for _, status := range f.Statuses {
		parts.Add("status", string(status))
	}
	for _, key := range slices.Sorted(maps.Keys(f.Metadata)) {
		parts.Add("metadata", key+"="+f.Metadata[key])
	}
	return parts
}
