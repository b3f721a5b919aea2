package script

import (
	"bytes"
	"log/slog"
	"strings"

	"github.com/sagagen/saga/internal/history"
)

// Limits on what one attempt prints. Python spells a character with up to three times the bytes that a payload takes.
const (
	maxLine   = 8 << 10
	maxLines  = 1000
	maxAnswer = 3 * history.MaxPayload
)

// output logs a stream line by line. A line that begins with the marker is the script's answer instead.
type output struct {
	log    *slog.Logger
	redact func(string) string
	marker string

	line     []byte
	cut      bool
	lines    int
	answer   []byte
	tooLarge bool
}

func (o *output) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if o.cut = o.cut || len(o.line)+len(part) > maxAnswer; !o.cut {
			o.line = append(o.line, part...)
		}
		if part[len(part)-1] == '\n' {
			o.flush()
		}
	}
	return len(data), nil
}

func (o *output) flush() {
	line, cut := bytes.TrimRight(o.line, "\r\n"), o.cut
	o.line, o.cut = nil, false
	if answer, ok := bytes.CutPrefix(line, []byte(o.marker)); ok && o.marker != "" {
		o.answer, o.tooLarge = answer, cut
		return
	}
	if len(line) == 0 {
		return
	}
	if o.lines++; o.lines == maxLines+1 {
		o.log.Warn("the script has printed 1,000 lines, and the rest is dropped")
	} else if o.lines <= maxLines {
		text := o.redact(string(line))
		o.log.Info(strings.ToValidUTF8(text[:min(len(text), maxLine)], "?"))
	}
}
