package serverless_test

import (
	"encoding/xml"
	"fmt"
	"image"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sagagen/saga/serverless"
)

type svgImage struct {
	Boxes []struct {
		X      int `xml:"x,attr"`
		Y      int `xml:"y,attr"`
		Width  int `xml:"width,attr"`
		Height int `xml:"height,attr"`
	} `xml:"rect"`
	Lines []struct {
		Points string `xml:"points,attr"`
	} `xml:"polyline"`
	Texts []string `xml:"text"`
}

var mermaidLine = regexp.MustCompile(`^(flowchart TD|    classDef .*|    n\d+\W{1,2}"[^"]*"\W{1,2}(:::rollback)?|    n\d+ -\.?->(\|"[^"]+"\|)? n[1-9]\d*)\n$`)

// wantSoundDrawings checks that both formats are well formed and have the same arrows, and that in the image nothing
// overlaps a box or leaves the sheet.
func wantSoundDrawings(t *testing.T, defs *serverless.Definitions) (mermaid string, img svgImage) {
	t.Helper()
	mermaid, err := defs.Mermaid(defs.IDs()[0])
	must(t, err)
	for line := range strings.Lines(mermaid) {
		if !mermaidLine.MatchString(line) {
			t.Errorf("Mermaid would misread %q", line)
		}
	}
	text, err := defs.SVG(defs.IDs()[0])
	must(t, err)
	must(t, xml.Unmarshal([]byte(text), &img))
	if arrows := strings.Count(mermaid, "->"); arrows != len(img.Lines) {
		t.Errorf("the chart has %d arrows, and the image %d", arrows, len(img.Lines))
	}
	sheet := image.Rect(0, 0, img.Boxes[0].Width, img.Boxes[0].Height)
	var boxes []image.Rectangle
	place := func(r image.Rectangle) {
		if !r.In(sheet) || slices.ContainsFunc(boxes, r.Overlaps) {
			t.Errorf("%v is off the sheet, or on a box:\n%s", r, text)
		}
	}
	for _, b := range img.Boxes[1:] {
		r := image.Rect(b.X, b.Y, b.X+b.Width, b.Y+b.Height)
		place(r)
		boxes = append(boxes, r.Inset(2))
	}
	for _, line := range img.Lines {
		var last image.Point
		for i, pair := range strings.Fields(line.Points) {
			var p image.Point
			_, err := fmt.Sscanf(pair, "%d,%d", &p.X, &p.Y)
			if must(t, err); i > 0 {
				place(image.Rectangle{last, p}.Canon().Inset(-1))
			}
			last = p
		}
	}
	return mermaid, img
}

func TestADiagramShowsFunctionsRetriesAndCompensation(t *testing.T) {
	t.Parallel()
	mermaid, img := wantSoundDrawings(t, load(t, "../examples/definitions/order-saga/order.sw.yaml"))
	if !strings.Contains(read(t, "../docs/serverless.md"), "```mermaid\n"+mermaid+"```") {
		t.Errorf("the manual shows another chart than\n%s", mermaid)
	}
	for _, want := range []string{"call charge", "Refund", "retry up to attempt 35, after 1s ×2", "compensated by", "error Anything, compensate"} {
		if !slices.Contains(img.Texts, want) {
			t.Errorf("the image lacks %q: %q", want, img.Texts)
		}
	}
}

func TestALargeBranchingDiagramIsNotOneLongColumn(t *testing.T) {
	t.Parallel()
	_, img := wantSoundDrawings(t, load(t, "testdata/diagram/claim.sw.yaml"))
	sheet, inRow := img.Boxes[0], map[int]int{}
	for _, b := range img.Boxes[1:] {
		inRow[b.Y]++
	}
	// The longest way through it has 15 boxes, and the four kinds of claim begin in one row.
	if widest := slices.Max(slices.Collect(maps.Values(inRow))); len(inRow) != 15 || widest < 4 || max(sheet.Width, sheet.Height) > 2400 {
		t.Errorf("it is %d by %d pixels, in %d rows of up to %d boxes", sheet.Width, sheet.Height, len(inRow), widest)
	}
}

func TestNamesStayTextInADiagram(t *testing.T) {
	t.Parallel()
	const name = `"]<b>&amp; %d direction TB`
	mermaid, img := wantSoundDrawings(t, load(t, folder(t, "w.yaml", "id: w\nstates: [{name: '"+name+"', type: inject, data: {}, end: true}]")))
	if !slices.Contains(img.Texts, name) || !strings.Contains(mermaid, `n2["#34;#93;#60;b#62;#38;amp#59; #37;d direction#32;TB<br>inject"]`) {
		t.Errorf("the name became %q, and\n%s", img.Texts, mermaid)
	}
}
