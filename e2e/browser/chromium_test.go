package browser

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

// closeBrowser ends the shared browser, if a test has started it.
var closeBrowser = func() {}

func TestMain(m *testing.M) {
	defer func() { closeBrowser() }()
	m.Run()
}

// sharedBrowser starts the one Chromium of all tests, since a start takes longer than most of them. Its back/forward cache is on, as
// an operator's is.
var sharedBrowser = sync.OnceValues(func() (context.Context, error) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("SAGA_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		return nil, fmt.Errorf("install Chromium, or set SAGA_TEST_CHROMIUM to its path: %w", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(patience), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Not every build caches pages that say no-store, as the dashboard's do, unless it is told to.
		chromedp.Flag("enable-features", "NetworkServiceInProcess,BackForwardCache,CacheControlNoStoreEnterBackForwardCache:level/restore-unless-cookie-change"))
	ctx, endProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(ctx)
	closeBrowser = func() {
		closeFirstTab()
		endProcess()
	}
	return ctx, chromedp.Do(ctx)
})
