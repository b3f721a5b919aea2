package browser

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience ends a test that waits for something that never comes.
const patience = 3 * time.Minute

// tab is a browser's tab, which fails the test on any error.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab opens a tab with cookies and a history of its own, as another person's would be. An exception or a breach of the content
// policy in any of its pages fails the test.
func newTab(t *testing.T) *tab {
	browser, err := sharedBrowser()
	if err != nil {
		t.Fatal(err)
	}
	ctx, giveUp := context.WithTimeout(browser, patience)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security") {
				t.Errorf("the browser says: %s", m)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		giveUp()
		<-heard
	})
	return &tab{t, ctx}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// load waits for the page that the step leads to.
func (b *tab) load(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if _, err := chromedp.RunResponse(b.ctx, step); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) open(address string) {
	b.t.Helper()
	b.load(chromedp.Navigate(address))
}

// follow clicks the first link or button that has the label, and waits for the page that it leads to.
func (b *tab) follow(label string) {
	b.t.Helper()
	b.followIn("body", label)
}

// followIn is follow within what the selector finds.
func (b *tab) followIn(selector, label string) {
	b.t.Helper()
	x, y := b.locate(labelled(selector, label))
	// A test is quicker than a person, so the page would take a click where the last one was for the second half of a double click.
	eval[bool](b, `sessionStorage.removeItem("saga-click"), true`)
	b.load(chromedp.MouseClickXY(x, y))
}

// click clicks the first element that the selector finds, and waits for nothing.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.locate(fmt.Sprintf(`document.querySelector(%q)`, selector))))
}

// labelled is a script for the first link or button with the label, within what the selector finds.
func labelled(selector, label string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => e.textContent.replace(/\s+/g, " ").trim() === %q)`, ":is("+selector+") :is(a, button)", label)
}

// locate waits for the element that a script returns, scrolls to it, and returns its middle. The driver's own selectors lose track
// of a page that comes back from the back/forward cache, so the tab uses scripts.
func (b *tab) locate(element string) (x, y float64) {
	b.t.Helper()
	b.until(element + "?.checkVisibility()")
	at := eval[[2]float64](b, `(e => {
		e.scrollIntoView({block: "center", inline: "center"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+element+`)`)
	return at[0], at[1]
}

// fill gives a field a value, as pasting or choosing it does.
func (b *tab) fill(selector, value string) {
	b.t.Helper()
	eval[bool](b, fmt.Sprintf(`(e => {
		e.value = %q;
		return ["input", "change"].every(kind => e.dispatchEvent(new Event(kind, {bubbles: true})));
	})(document.querySelector(%q))`, value, selector))
}

// back presses the browser's Back button, and reports whether the page has come from the back/forward cache.
func (b *tab) back() (wasCached bool) {
	b.t.Helper()
	here := eval[string](b, `navigation.currentEntry.key`)
	eval[bool](b, `setTimeout(() => history.back()), true`)
	b.until(fmt.Sprintf(`navigation.currentEntry.key !== %q && document.readyState === "complete"`, here))
	// A page that was loaded anew has the journey back as its own navigation.
	return eval[bool](b, `performance.getEntriesByType("navigation")[0].type !== "back_forward"`)
}

// until waits for a script to return true, also while the tab goes from page to page.
func (b *tab) until(condition string) {
	b.t.Helper()
	giveUp := time.After(patience / 3)
	for {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if holds {
			return
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-giveUp:
			b.t.Fatalf("never true: %s (%v)\nthe page says: %s", condition, err, eval[string](b, `document.body.innerText.slice(0, 3000)`))
		}
	}
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return v
}

func textsOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText.replace(/\s+/g, " ").trim())`, selector)
}

// shows checks the visible text of all that the selector finds.
func (b *tab) shows(selector string, want ...string) {
	b.t.Helper()
	if got := eval[[]string](b, textsOf(selector)); !slices.Equal(got, want) {
		b.t.Fatalf("%s:\n got %q\nwant %q", selector, got, want)
	}
}

// comesToShow waits for the page to change by itself.
func (b *tab) comesToShow(selector, want string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`%s.includes(%q)`, textsOf(selector), want))
}
