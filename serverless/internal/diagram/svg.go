package diagram

import (
	"fmt"
	"html"
	"image"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/diagram/layered"
	"github.com/sagagen/saga/serverless/internal/model"
)

const undoColour = "#c0392b"

// loop is the pen of a transition that leads back.
const loop = compensation + 1

var pens = [...]struct{ colour, dashes string }{
	transition:   {"#24292f", "none"},
	failure:      {"#9a6700", "2 3"},
	compensation: {undoColour, "4 3"},
	loop:         {"#0969da", "none"},
}

// styles put errors to the left of the main flow, and compensations to its right.
var styles = [...]int{failure: -1, transition: 0, compensation: 1}

// padding lies between a box and its text.
var padding = image.Pt(10, 7)

// SVG returns the definition as an image that refers to no other file.
func SVG(wf *model.Workflow) string {
	all := withOwnEnds(boxes(wf))
	arrows := lists.FlatMap(all, func(b *box) []arrow { return b.arrows })
	d := layered.Draw(lists.Map(all, (*box).size), edges(all))

	var out canvas
	out.element(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="12">
<title>%[3]s</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>`, d.Size.X, d.Size.Y, html.EscapeString(clip(wf.ID)))
	for kind, pen := range pens {
		out.element(`<marker id="head%d" markerWidth="8" markerHeight="8" refX="8" refY="4" orient="auto" markerUnits="userSpaceOnUse"><path d="M0 0L8 4L0 8z" fill="%s"/></marker>`, kind, pen.colour)
	}
	for i, b := range all {
		out.box(b, d.Boxes[i])
	}
	for i, a := range arrows {
		out.arrow(a, d.Routes[i])
	}
	for _, j := range d.Junctions {
		out.element(`<circle cx="%d" cy="%d" r="2.5" fill="%s"/>`, j.X, j.Y, pens[arrows[j.Route].pen(d.Routes[j.Route])].colour)
	}
	out.element("</svg>")
	return out.String()
}

// withOwnEnds gives each arrow to the end a box of its own, which spares a line from there to the foot of the image.
func withOwnEnds(all []*box) []*box {
	end := all[len(all)-1]
	if end.state != nil {
		return all
	}
	all = all[:len(all)-1]
	for _, b := range slices.Clone(all) {
		for i, a := range b.arrows {
			if a.to == end {
				b.arrows[i].to = &box{title: end.title}
				all = append(all, b.arrows[i].to)
			}
		}
	}
	return all
}

func edges(all []*box) (list []layered.Edge) {
	index := map[*box]int{}
	for i, b := range all {
		index[b] = i
	}
	for i, b := range all {
		for _, a := range b.arrows {
			list = append(list, layered.Edge{From: i, To: index[a.to], Style: styles[a.kind], Label: measure(a.rows()), Stub: a.stub().size()})
		}
	}
	return list
}

func (b *box) rows() []string {
	return append([]string{b.title}, lists.FlatMap(b.lines, func(line string) []string { return wrap(line, boxColumns, "\u00a0\u00a0") })...)
}

func (b *box) size() image.Point { return measure(b.rows()).Add(padding.Mul(2)) }

func (a arrow) rows() []string { return wrap(a.label, labelColumns, "") }

// stub stands in for the target of an arrow that is too long to draw.
func (a arrow) stub() *box { return &box{title: "go to " + a.to.title} }

func (a arrow) pen(r layered.Route) arrowKind {
	if a.kind == transition && r.Back {
		return loop
	}
	return a.kind
}

type canvas struct{ strings.Builder }

func (c *canvas) element(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) box(b *box, at image.Rectangle) {
	pen, fill, radius := pens[transition], "#f6f8fa", 4
	switch {
	case b.state == nil:
		fill, radius = "#ddf4ff", rowHeight/2+padding.Y
	case b.compensates():
		pen, fill = pens[compensation], "#fff5f4"
	case b.state.Type == model.Switch:
		fill = "#fff8c5"
	}
	c.element(`<rect x="%d" y="%d" width="%d" height="%d" rx="%d" fill="%s" stroke="%s" stroke-dasharray="%s"/>`,
		at.Min.X, at.Min.Y, at.Dx(), at.Dy(), radius, fill, pen.colour, pen.dashes)
	rows, corner := b.rows(), at.Min.Add(padding)
	c.text(rows[:1], corner, ` font-weight="bold"`)
	c.text(rows[1:], corner.Add(image.Pt(0, rowHeight)), "")
}

func (c *canvas) arrow(a arrow, r layered.Route) {
	pen, head := pens[a.pen(r)], ""
	if !r.Joins {
		head = fmt.Sprintf(` marker-end="url(#head%d)"`, a.pen(r))
	}
	points := lists.Map(r.Points, func(p image.Point) string { return fmt.Sprintf("%d,%d", p.X, p.Y) })
	c.element(`<polyline points="%s" fill="none" shape-rendering="crispEdges" stroke="%s" stroke-dasharray="%s"%s/>`,
		strings.Join(points, " "), pen.colour, pen.dashes, head)
	c.text(a.rows(), r.Label.Min, fmt.Sprintf(` fill="%s"`, pen.colour))
	if !r.Stub.Empty() {
		c.box(a.stub(), r.Stub)
	}
}

// text writes rows downwards from their top left corner.
func (c *canvas) text(rows []string, corner image.Point, attributes string) {
	const baseline = 12
	for i, row := range rows {
		c.element(`<text x="%d" y="%d"%s>%s</text>`, corner.X, corner.Y+i*rowHeight+baseline, attributes, html.EscapeString(row))
	}
}
