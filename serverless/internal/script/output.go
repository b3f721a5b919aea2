package script

import (
	"bytes"
	"cmp"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/call"
)

// Limits on what one attempt prints. Python spells a character with up to three times the bytes that a payload takes.
const (
	maxLine   = 8 << 10
	maxLines  = 1000
	maxAnswer = 3 * history.MaxPayload
)

// output takes one stream of an interpreter. It logs what the script prints, and passes the messages on.
type output struct {
	marker  []byte
	deliver func(message)

	mu sync.Mutex
	// current has the output of the latest call, and late that of the calls before it.
	current, late printer
	inMessage     bool
	message       []byte
}

func newOutput(log *slog.Logger, hidden *secrets, marker string, deliver func(message)) *output {
	p := printer{log: log, hidden: hidden}
	return &output{marker: []byte(marker), deliver: deliver, current: p, late: p}
}

// begin has what follows logged under an instance.
func (o *output) begin(instance string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.current.flush()
	o.current.instance, o.current.lines, o.late.lines = instance, 0, 0
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for part := range bytes.Lines(data) {
		endsLine := part[len(part)-1] == '\n'
		if !o.inMessage {
			part, o.inMessage = o.current.addUpTo(o.marker, part)
		}
		if o.inMessage && len(o.message) < maxAnswer+maxLine {
			o.message = append(o.message, part...)
		}
		switch {
		case endsLine && o.inMessage:
			o.handle(parseMessage(o.message))
			o.inMessage, o.message = false, nil
		case endsLine:
			o.current.flush()
		}
	}
	return len(data), nil
}

func (o *output) handle(m message) {
	switch m.kind {
	case kindLate:
		o.printLate(m.body)
	case kindDone:
		o.current.flush()
		o.deliver(m)
	default:
		o.deliver(m)
	}
}

func (o *output) printLate(body []byte) {
	var late lateOutput
	if json.Unmarshal(body, &late) != nil {
		return
	}
	if late.Instance != o.late.instance {
		o.late.flush()
		o.late.instance = late.Instance
	}
	for part := range strings.Lines(late.Text) {
		o.late.add([]byte(part))
		if strings.HasSuffix(part, "\n") {
			o.late.flush()
		}
	}
}

// close logs the lines that have no end.
func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.current.flush()
	o.late.flush()
}

// printer logs text in whole lines, so that a secret which is written in pieces is still found.
type printer struct {
	log      *slog.Logger
	hidden   *secrets
	instance string
	line     []byte
	lines    int
}

// add drops the middle of an endless line. Only its start will be logged, and its end may be the start of a marker.
func (p *printer) add(text []byte) {
	if len(p.line) > maxAnswer {
		p.line = slices.Delete(p.line, maxAnswer/2, len(p.line)-maxLine)
	}
	p.line = append(p.line, text...)
}

// addUpTo adds text up to a marker, which may have begun in earlier text, and returns what follows the marker.
func (p *printer) addUpTo(marker, text []byte) (rest []byte, found bool) {
	p.add(text)
	from := max(0, len(p.line)-len(text)-len(marker))
	before, rest, found := bytes.Cut(p.line[from:], marker)
	p.line = p.line[:from+len(before)]
	return rest, found
}

func (p *printer) flush() {
	line := bytes.TrimRight(p.line, "\r\n")
	p.line = nil
	if len(line) == 0 {
		return
	}
	if p.lines++; p.lines == maxLines+1 {
		p.log.Warn("the script has printed 1,000 lines, and the rest is dropped", "instance", p.instance)
	} else if p.lines <= maxLines {
		text := p.hidden.redact(string(line))
		p.log.Info(strings.ToValidUTF8(text[:min(len(text), maxLine)], "?"), "instance", p.instance)
	}
}

// secrets are those of all the calls that an interpreter has had, since a script may keep one and print it later.
type secrets struct {
	mu       sync.Mutex
	texts    map[string]bool
	replacer *strings.Replacer // nil when texts has grown
}

func (s *secrets) add(texts []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		if !s.texts[text] {
			s.texts[text], s.replacer = true, nil
		}
	}
}

func (s *secrets) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.texts)
}

func (s *secrets) redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replacer == nil {
		longestFirst := slices.SortedFunc(maps.Keys(s.texts), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		s.replacer = strings.NewReplacer(lists.FlatMap(longestFirst, func(text string) []string { return []string{text, call.Redacted} })...)
	}
	return s.replacer.Replace(text)
}
