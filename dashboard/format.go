package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sagagen/saga/dashboard/internal/timeline"
	"github.com/sagagen/saga/internal/operator/census"
	"github.com/sagagen/saga/internal/operator/format"
	"github.com/sagagen/saga/runtime"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"link": link, "escape": url.QueryEscape, "name": showName, "prose": showProse, "brief": showBrief, "words": showWords,
		"number": format.Number, "plural": format.Plural, "span": timeline.Span, "exactly": showExactly, "age": showAge, "clock": showClock,
		"few": few, "searchable": func(key string) bool { return !strings.HasPrefix(key, "saga.") },
		"whole":  func(p json.RawMessage) string { return showPayload(p, maxBody).Text },
		"line":   func(p json.RawMessage) string { return showBrief(readable.Replace(fmt.Sprintf("%.4000s", p))) },
		"policy": showPolicy, "keySource": format.KeySource, "reuse": format.Reuse, "statuses": runtime.Statuses,
		"queues": census.Queues, "waited": showWaited, "standing": showStanding,
	}
}

// few returns the beginning of a slice that can have an item for every step.
func few(items reflect.Value) reflect.Value { return items.Slice(0, min(items.Len(), 8)) }

// showName spells out what cannot be seen, so that two ids never look alike and none can reorder the text around it.
func showName(name string) string { return format.Visible(name, "") }

// showProse is showName for text that has lines.
func showProse(v any) string { return format.Visible(fmt.Sprint(v), "\n\t") }

// showBrief is showProse for the beginning of a text.
func showBrief(v any) string {
	text, cut := beginning(fmt.Sprint(v), 600)
	if cut {
		text += "…"
	}
	return showProse(text)
}

// beginning cuts text to at most limit bytes, between two characters.
func beginning(text string, limit int) (string, bool) {
	if len(text) <= limit {
		return text, false
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end], true
}

func showWords(v any) string { return strings.ReplaceAll(fmt.Sprint(v), "_", " ") }

func showAge(t time.Time) string {
	from, to, form := t, time.Now(), "%d %s ago"
	if from.After(to) {
		from, to, form = to, from, "in %d %s"
	}
	d := to.Sub(from)
	switch {
	case d < time.Second:
		return "now"
	case d < time.Minute:
		return fmt.Sprintf(form, d/time.Second, "s")
	case d < time.Hour:
		return fmt.Sprintf(form, d/time.Minute, "min")
	case d < 48*time.Hour:
		return fmt.Sprintf(form, d/time.Hour, "h")
	}
	return fmt.Sprintf(form, (to.Unix()-from.Unix())/(24*60*60), "d") // a Duration ends at 292 years
}

// showWaited says how long ago something began. The time is another clock's, and so may be a little ahead.
func showWaited(since time.Time) string {
	if time.Since(since) < time.Second {
		return "under 1 s"
	}
	return strings.TrimSuffix(showAge(since), " ago")
}

// showExactly spells out a whole number of seconds, where rounding would misstate a setting.
func showExactly(d time.Duration) string {
	var parts []string
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if d >= unit {
			parts, d = append(parts, fmt.Sprintf("%d %s", d/unit, []string{"d", "h", "min", "s"}[i])), d%unit
		}
	}
	return strings.Join(parts, " ")
}

func showClock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000") }

// payloadExcerpt bounds a page that has hundreds of payloads, each of which can have megabytes.
const payloadExcerpt = 2000

type excerpt struct {
	Text string
	Cut  bool
}

// showPayload indents what is too long for a line. It does not decode, which would round large numbers.
func showPayload(p json.RawMessage, limit int) excerpt {
	// Indenting takes the square of the depth, so what may be very deep stays as it is.
	const oneLine, mostBrackets = 60, 2000
	var indented bytes.Buffer
	if len(p) > oneLine && len(p) <= limit && bytes.Count(p, []byte("["))+bytes.Count(p, []byte("{")) < mostBrackets &&
		json.Indent(&indented, p, "", "  ") == nil {
		p = indented.Bytes()
	}
	text, cut := beginning(string(p[:min(len(p), limit+1)]), limit)
	return excerpt{showProse(readable.Replace(text)), cut}
}

// readable undoes the escapes that Go's encoder adds for the sake of HTML. The first pair passes over an escaped backslash.
var readable = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// showPolicy says how a handler is retried.
func showPolicy(p runtime.Policy) string {
	retries := format.Number(p.Retries) + " retries"
	switch p.Retries {
	case 0:
		return "no retries"
	case 1:
		return "1 retry after " + timeline.Span(p.Delay)
	case runtime.Unlimited:
		retries = "unlimited retries"
	}
	if p.Backoff == "constant" {
		return retries + ", every " + timeline.Span(p.Delay)
	}
	return fmt.Sprintf("%s, %s from %s to %s", retries, p.Backoff, timeline.Span(p.Delay), timeline.Span(p.MaxDelay))
}
