package diagram

import (
	"fmt"
	"html"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
)

const undoColour = "#c0392b"

var pens = [...]struct{ colour, dashes string }{
	transition:   {"#24292f", "none"},
	failure:      {"#9a6700", "2 3"},
	compensation: {undoColour, "4 3"},
}

// SVG returns the definition as an image that refers to no other file.
func SVG(wf *model.Workflow) string {
	s := layOut(boxes(wf))
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="12">
<title>%[3]s</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
`, s.width, s.height, html.EscapeString(clip(wf.ID)))
	for kind, pen := range pens {
		fmt.Fprintf(&out, `<marker id="head%d" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto" markerUnits="userSpaceOnUse"><path d="M0 0L8 4L0 8z" fill="%s"/></marker>`+"\n", kind, pen.colour)
	}
	for _, p := range s.places {
		p.draw(&out)
	}
	for _, r := range s.routes {
		points := lists.Map(r.points, func(p point) string { return fmt.Sprintf("%d,%d", p.x, p.y) })
		fmt.Fprintf(&out, `<polyline points="%s" fill="none" stroke="%s" stroke-dasharray="%s" marker-end="url(#head%d)"/>`+"\n",
			strings.Join(points, " "), pens[r.kind].colour, pens[r.kind].dashes, r.kind)
	}
	out.WriteString("</svg>\n")
	return out.String()
}

func (p *place) draw(out *strings.Builder) {
	pen, fill, radius := pens[transition], "#f6f8fa", 4
	if p.state == nil {
		fill, radius = "#ddf4ff", rowHeight
	} else if p.compensates() {
		pen, fill = pens[compensation], "#fff5f4"
	}
	fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="%d" rx="%d" fill="%s" stroke="%s" stroke-dasharray="%s"/>`+"\n",
		p.x, p.y, p.width, p.height, radius, fill, pen.colour, pen.dashes)
	rows, rowOf := p.rows()
	styles := map[int]string{}
	for i, a := range p.arrows {
		styles[rowOf[i]] = fmt.Sprintf(` fill="%s"`, pens[a.kind].colour)
	}
	styles[0] = ` font-weight="bold"`
	for i, row := range rows {
		fmt.Fprintf(out, `<text x="%d" y="%d"%s>%s</text>`+"\n", p.x+padding, p.middleOf(i)+4, styles[i], html.EscapeString(row))
	}
}
