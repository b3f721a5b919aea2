package browser

import (
	"context"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// prefer has the pages take the colour scheme, which is light or dark.
func (b *tab) prefer(scheme string) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		_, err := cdp.Call(ctx, t, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	}))
}

// contrasts is a script for the contrast, as WCAG defines it, of a tag and of a badge of each class that the style sheets give a tone.
// A badge is painted on black and on white, and the worse counts, so the result holds whatever is behind it.
const contrasts = `(() => {
	const tones = [...document.styleSheets].flatMap(sheet => [...sheet.cssRules])
		.filter(rule => rule.style?.getPropertyValue("--tone")).flatMap(rule => rule.selectorText.match(/(?<=\.)\w+/g) ?? []);
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = (...layers) => {
		for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(c => (c /= 255) <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4);
		return .2126 * r + .7152 * g + .0722 * b + .05;
	};
	return Object.fromEntries(["tag", "status", ...tones.map(tone => "status " + tone)].map(className => {
		const badge = document.body.appendChild(Object.assign(document.createElement("span"), {className}));
		const {color, backgroundColor} = getComputedStyle(badge);
		return [className, Math.min(...["black", "white"].map(behind => {
			const ratio = luminance(behind, backgroundColor, color) / luminance(behind, backgroundColor);
			return Math.max(ratio, 1 / ratio);
		}))];
	}));
})()`

func TestBadgesAndRollbacksCanBeRead(t *testing.T) {
	each(t, func(t *testing.T, app *application, b *tab) {
		app.failedOrder("order", "Refund")
		for _, scheme := range []string{"light", "dark"} {
			b.prefer(scheme)
			b.open(app.url + "instance?id=order")
			ratios, least := eval[map[string]float64](b, contrasts), 21.0
			for class, ratio := range ratios {
				if least = min(least, ratio); ratio < 4.5 {
					t.Errorf("%s: %q has a contrast of %.2f", scheme, class, ratio)
				}
			}
			if t.Logf("%s: the least contrast is %.2f", scheme, least); ratios["status rolling_back"] == 0 || ratios["status undo_failed"] == 0 {
				t.Errorf("only %v were measured", ratios)
			}
		}

		b.do(chromedp.EmulateViewport(340, 800))
		b.shows(".row .undo .clip", "Depot.Release", "Depot.Refund", "Depot.Unpack")
		if cut := eval[[]string](b, `[...document.querySelectorAll(".row .clip")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)`); len(cut) > 0 {
			t.Errorf("on a phone %q are cut short", cut)
		}
	})
}
