package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// tone is the parameter of a terminal's escape sequence for a colour.
type tone string

const (
	normal tone = ""
	strong tone = "1"
	faint  tone = "2"
	bad    tone = "31"
	good   tone = "32"
	wary   tone = "33"
)

var statusTones = map[runtime.Status]tone{
	runtime.StatusComplete: good, runtime.StatusErrored: bad, runtime.StatusStuck: bad, runtime.StatusTerminated: bad,
	runtime.StatusRollingBack: wary, runtime.StatusPaused: wary, runtime.StatusCancelled: wary,
}

// cell is text in a tone. The printer makes it plain, so nothing that was stored can reach the terminal as it is.
type cell struct {
	text string
	tone tone
}

func txt(s string) cell { return cell{text: s} }

func statusCell(s runtime.Status) cell { return cell{string(s), statusTones[s]} }

// printer collects text for one stream.
type printer struct {
	bytes.Buffer
	colour bool
}

func (a *app) printer(to io.Writer) *printer {
	return &printer{colour: a.isTerminal(to) && a.getenv("NO_COLOR") == "" && a.getenv("TERM") != "dumb"}
}

// show writes a result: value with --json, and otherwise what text prints.
func (a *app) show(value any, text func(*printer)) error {
	if a.json {
		return wire.Write(a.stdout, value)
	}
	p := a.printer(a.stdout)
	text(p)
	_, err := p.WriteTo(a.stdout)
	return err
}

// aside prints what is no part of the result, on standard error.
func (a *app) aside(text func(*printer)) {
	p := a.printer(a.stderr)
	text(p)
	_, _ = p.WriteTo(a.stderr) // there is nowhere to report to
}

func (p *printer) line(format string, args ...any) { p.row(nil, txt(fmt.Sprintf(format, args...))) }

func (p *printer) heading(text string) {
	if p.Len() > 0 {
		p.WriteByte('\n')
	}
	p.row(nil, cell{text, strong})
}

// row prints cells two spaces apart, each padded to its width if it has one.
func (p *printer) row(widths []int, cells ...cell) {
	gap := 0
	for i, c := range cells {
		text := plain(c.text)
		if text != "" {
			p.WriteString(strings.Repeat(" ", gap))
			if gap = 0; p.colour && c.tone != normal {
				fmt.Fprintf(p, "\x1b[%sm%s\x1b[0m", c.tone, text)
			} else {
				p.WriteString(text)
			}
		}
		if gap += 2; i < len(widths) {
			gap += max(widths[i]-uniseg.StringWidth(text), 0)
		}
	}
	p.WriteByte('\n')
}

// table prints rows in columns. Under titles, it leaves out a column that is empty throughout.
func (p *printer) table(titles []string, rows [][]cell) {
	// One long id must not push every row off the screen.
	const maxWidth = 48
	var widths []int
	for _, row := range rows {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(uniseg.StringWidth(plain(c.text)), maxWidth))
		}
	}
	if titles != nil && len(rows) > 0 {
		head := lists.Map(titles, func(title string) cell { return cell{title, faint} })
		rows = append([][]cell{head}, rows...)
	}
	for _, row := range rows {
		var (
			kept []cell
			room []int
		)
		for i, c := range row {
			if titles == nil {
				kept, room = append(kept, c), append(room, widths[i])
			} else if widths[i] > 0 {
				kept, room = append(kept, c), append(room, max(widths[i], len(titles[i])))
			}
		}
		p.row(room, kept...)
	}
}

// commandLine writes a command that can be pasted. It goes to the same database as this one, or, since a DSN is not
// shown, to none until the placeholder is filled in.
func (a *app) commandLine(name string, args ...string) string {
	words := []string{"saga", name}
	switch {
	case mysqlSource.MatchString(a.db):
		words = append(words, "--db", "YOUR_DSN")
	case a.db != "":
		words = append(words, "--db", word(a.db))
	}
	if a.keysFile != "" {
		words = append(words, "--keys-file", word(a.keysFile))
	}
	words = append(words, lists.Map(args, word)...)
	return strings.Join(words, " ")
}

// suggestion is an indented row of a table that suggests a command.
func (a *app) suggestion(purpose, name string, args ...string) []cell {
	return []cell{{}, {purpose, faint}, txt(a.commandLine(name, args...))}
}

// hint suggests a command, on standard error.
func (a *app) hint(purpose, name string, args ...string) {
	a.note("%s: %s", purpose, a.commandLine(name, args...))
}

// note tells a person something that is no part of the result.
func (a *app) note(format string, args ...any) {
	if !a.json {
		fmt.Fprintln(a.stderr, plain(fmt.Sprintf(format, args...)))
	}
}
