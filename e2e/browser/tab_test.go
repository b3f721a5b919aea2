package browser

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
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

// newTab starts a browser. An exception or a breach of the content policy in any of its pages fails the test.
func newTab(t *testing.T) *tab {
	program, err := exec.LookPath(cmp.Or(os.Getenv("SAGA_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install Chromium, or set SAGA_TEST_CHROMIUM to its path: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, giveUp := context.WithTimeout(context.Background(), patience)
	ctx, endBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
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
		endBrowser()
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

// follow clicks, with the mouse, a link or a button that has the label.
func (b *tab) follow(label string) {
	b.t.Helper()
	b.load(chromedp.Click(fmt.Sprintf(`(//a|//button)[normalize-space()=%q]`, label)))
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
	condition := fmt.Sprintf(`%s.includes(%q)`, textsOf(selector), want)
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool](condition, chromedp.WithPollingMutation(), chromedp.WithPollingTimeout(patience/2))); err != nil {
		b.t.Fatalf("%s never showed %q, but shows %q: %v", selector, want, eval[[]string](b, textsOf(selector)), err)
	}
}
