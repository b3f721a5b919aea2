package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/sagagen/saga/internal/operator/format"
)

// byteOrderMark is what editors on Windows put at the start of a file.
const byteOrderMark = "\ufeff"

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// plain makes stored text safe to show, on one line.
func plain(s string) string { return format.Visible(s, "") }

// plainLines is plain for a message that may have several lines.
func plainLines(s string) string {
	lines := strings.Split(strings.TrimRight(s, "\n"), "\n")
	for i, line := range lines {
		lines[i] = plain(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}

var bareWord = regexp.MustCompile(`^[\pL\pN_+:,./@%-][\pL\pN_+:,./@%=-]*$`)

// word is plain for what a person may copy into a shell: Bash and Zsh read it as one argument with the same bytes.
func word(s string) string {
	switch {
	case bareWord.MatchString(s):
		return s
	case plain(s) == s && !strings.ContainsAny(s, `'\`):
		return "'" + s + "'"
	}
	var b strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || strings.IndexByte(`'\!`, c) >= 0 {
			fmt.Fprintf(&b, `\x%02x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

// clip is plain for the first n characters of s. It drops a final line break, which an error that quotes an HTTP body often has.
func clip(s string, n int) string {
	s = strings.TrimRight(s, "\r\n")
	for i := range s {
		if n--; n < 0 {
			return plain(s[:i]) + "…"
		}
	}
	return plain(s)
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func instances(n int) string { return format.Plural(n, "instance") }

// moment writes a time as --since takes it. It is in UTC, as the logs of servers tend to be.
func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

const day = 24 * time.Hour

// span writes a duration to the second, or more finely if it is short.
func span(d time.Duration) string {
	switch {
	case d >= 2*day && d%day == 0:
		return strconv.Itoa(int(d/day)) + "d"
	case d >= 2*day:
		return span(d-d%day) + span(d%day)
	case d < 10*time.Second:
		return d.Round(time.Millisecond).String()
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}

func ago(t time.Time) string {
	d := max(time.Since(t), 0).Round(time.Second)
	if d >= 2*day {
		d = d.Truncate(day)
	}
	return span(d) + " ago"
}
