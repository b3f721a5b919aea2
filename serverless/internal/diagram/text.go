package diagram

import (
	"image"
	"strings"

	"github.com/rivo/uniseg"
)

// Sizes, in pixels. The font has a fixed width, so text can be measured without it.
const (
	charWidth = 7.3
	rowHeight = 16
)

// Widths at which text is wrapped, in characters.
const (
	boxColumns   = 38
	labelColumns = 28
)

// wrap breaks a text at spaces, and begins each further row with indent. A word that is too long stays whole.
func wrap(text string, columns int, indent string) (rows []string) {
	for word := range strings.FieldsSeq(text) {
		switch last := len(rows) - 1; {
		case last < 0:
			rows = append(rows, word)
		case uniseg.StringWidth(rows[last]+" "+word) <= columns:
			rows[last] += " " + word
		default:
			rows = append(rows, indent+word)
		}
	}
	return rows
}

// measure returns the size of some rows of text, which is zero for none.
func measure(rows []string) (size image.Point) {
	for _, row := range rows {
		size = image.Pt(max(size.X, int(float64(uniseg.StringWidth(row))*charWidth)+1), size.Y+rowHeight)
	}
	return size
}
