package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sagagen/saga/internal/test/testdb"
)

func TestNoPageIsWiderThanItsWindow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, source string) {
		app, b := newApplication(t, source), newTab(t)
		long := strings.Repeat("W", 200)
		app.start("Rent", "rent", 20)
		app.start(long, "unknown", 20)
		app.outage(long)
		app.seat("table")
		app.strand("pinned", long)
		for _, page := range []string{
			"", "instances", "instances?id_prefix=" + long, "instance?id=" + long, "instance?id=rent", "history?id=" + long, "workflows",
			"workflow?name=Buy", "workflow?name=" + long, "start?workflow=Buy", "send?id=rent", "schedules", "schedule?do=delete&name=" + long,
			"action?do=restart&id=" + long, "action?do=skip-rollback&all=1&id_prefix=" + long, "jobs", long,
			"queues", "versions", "version?do=close&name=" + long, "instance?id=pinned", "history?id=pinned", "action?do=move&id=pinned", "workflow?name=W",
			"instance?id=table", "workflow?name=Table", "call?id=table",
			"effects?id=" + long, "action?do=skip-rollback&id=" + long, "action?do=undo&id=" + long,
		} {
			b.open(app.url + page)
			eval[bool](b, `document.querySelectorAll("details").forEach(d => d.open = true), true`)
			for _, width := range []int64{340, 780, 920, 1280} {
				b.do(chromedp.EmulateViewport(width, 800))
				if excess := eval[int](b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); excess > 0 {
					t.Errorf("%.40s is %d pixels too wide for a window of %d", page, excess, width)
				}
			}
		}
	})
}
