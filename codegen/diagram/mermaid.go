package diagram

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/sagagen/saga/internal/lists"
)

// shapes holds what stands before and after each kind's quoted label.
var shapes = map[kind][2]string{
	terminal: {"([", "])"},
	step:     {"[", "]"},
	rollback: {"(", "):::rollback"},
	wait:     {"[/", "/]"},
	child:    {"[[", "]]"},
	message:  {`[\`, "/]"},
	commit:   {"[(", ")]"},
	parallel: {"{{", "}}"},
	decision: {"{", "}"},
	unknown:  {">", "]"},
	junction: {"((", "))"},
}

type writer struct {
	strings.Builder
	graph  *graph
	ids    map[*node]int
	opened map[*group]bool
}

func (g *graph) mermaid() string {
	p := &writer{graph: g, ids: map[*node]int{}, opened: map[*group]bool{}}
	for i, n := range g.nodes {
		p.ids[n] = i + 1
	}
	p.WriteString("flowchart TD\n")
	p.nodes(nil, "    ")
	for _, n := range g.nodes {
		for _, e := range n.out {
			arrow := "-->"
			if e.dotted {
				arrow = "-.->"
			}
			if e.label != "" {
				arrow += `|"` + escape(e.label) + `"|`
			}
			fmt.Fprintf(p, "    n%d %s n%d\n", p.ids[n], arrow, p.ids[e.to])
		}
	}
	p.WriteString("    classDef rollback stroke:#c0392b,stroke-dasharray:4 3\n")
	return p.String()
}

// nodes declares the nodes of a group, and of the groups inside it.
func (p *writer) nodes(of *group, indent string) {
	for _, n := range p.graph.nodes {
		if n.group == of {
			lines := lists.Map(n.lines, escape)
			fmt.Fprintf(p, "%sn%d%s\"%s\"%s\n", indent, p.ids[n], shapes[n.kind][0], strings.Join(lines, "<br>"), shapes[n.kind][1])
			continue
		}
		for inner := n.group; inner != nil; inner = inner.parent {
			if inner.parent == of && !p.opened[inner] {
				p.opened[inner] = true
				fmt.Fprintf(p, "%ssubgraph g%d[\"%s\"]\n", indent, len(p.opened), escape(inner.title))
				p.nodes(inner, indent+"    ")
				fmt.Fprintf(p, "%send\n", indent)
			}
		}
	}
}

// escape makes text mean nothing to Mermaid, nor to the Markdown and HTML that it reads in labels: all but letters,
// digits and some harmless marks become character codes.
func escape(text string) string {
	var b strings.Builder
	for i, r := range text {
		plain := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,()=!+-/'?…", r)
		// Mermaid finds "direction TB" anywhere in a line, even between quotes.
		if !plain || r == ' ' && strings.HasSuffix(text[:i], "direction") {
			fmt.Fprintf(&b, "#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
