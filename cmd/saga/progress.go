package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sagagen/saga/internal/operator/bulk"
	"github.com/sagagen/saga/internal/operator/format"
)

const barWidth = 30

// progressBar redraws one line on a terminal, and elsewhere adds a line now and then.
type progressBar struct {
	to          io.Writer
	live        bool
	every       time.Duration
	began, last time.Time
}

func (a *app) newProgressBar() *progressBar {
	bar := &progressBar{to: a.stderr, every: 5 * time.Second, began: time.Now(), last: time.Now()}
	if a.isTerminal(a.stderr) && a.getenv("TERM") != "dumb" {
		bar.live, bar.every = true, 100*time.Millisecond
	} else if a.json {
		bar.to = io.Discard // a program is reading, and expects only JSON
	}
	return bar
}

func (b *progressBar) update(p bulk.Progress) {
	if time.Since(b.last) >= b.every {
		b.last = time.Now()
		b.draw(p)
	}
}

func (b *progressBar) finish(p bulk.Progress) {
	if p.Selected == 0 {
		return
	}
	if b.draw(p); b.live {
		fmt.Fprintln(b.to)
	}
}

func (b *progressBar) draw(p bulk.Progress) {
	past := p.Handled()
	line := fmt.Sprintf("[%-*s] %s/%s", barWidth, strings.Repeat("=", barWidth*past/p.Selected), format.Number(past), format.Number(p.Selected))
	if p.Failed > 0 {
		line += ", " + format.Number(p.Failed) + " failed"
	}
	if p.Pending > 0 {
		line += ", " + format.Number(p.Pending) + " pending"
	}
	if 0 < past && past < p.Selected {
		left := time.Since(b.began) / time.Duration(past) * time.Duration(p.Selected-past)
		line += ", " + span(left.Round(time.Second)) + " left"
	}
	if b.live {
		fmt.Fprint(b.to, "\r", line, "\x1b[K")
	} else {
		fmt.Fprintln(b.to, line)
	}
}
