package diagram

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sagagen/saga/serverless/internal/model"
)

// Mermaid returns the definition as a flowchart.
func Mermaid(wf *model.Workflow) string {
	all, ids := boxes(wf), map[*box]int{}
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	for i, b := range all {
		ids[b] = i + 1
		label := quote(b.title)
		for _, line := range b.lines {
			label += "<br>" + quote(line)
		}
		fmt.Fprintf(&out, "    n%d"+b.shape()+"\n", i+1, label)
	}
	for _, b := range all {
		for _, a := range b.arrows {
			line := "-.->"
			if a.kind == transition {
				line = "-->"
			}
			if a.label != "" {
				line += `|"` + quote(a.label) + `"|`
			}
			fmt.Fprintf(&out, "    n%d %s n%d\n", ids[b], line, ids[a.to])
		}
	}
	out.WriteString("    classDef rollback stroke:" + undoColour + ",stroke-dasharray:4 3\n")
	return out.String()
}

// shape is a format for the label. The shapes are those of the charts of Go workflows.
func (b *box) shape() string {
	switch s := b.state; {
	case s == nil:
		return `(["%s"])`
	case s.Compensates:
		return `("%s"):::rollback`
	case s.Type == model.Switch:
		return `{"%s"}`
	case s.Type == model.Parallel || s.Type == model.ForEach:
		return `{{"%s"}}`
	case s.Type == model.Sleep || s.Triggers != nil:
		return `[/"%s"/]`
	}
	return `["%s"]`
}

// markup is what could mean something to Mermaid, or to the Markdown and HTML in its labels. It finds "direction TB" even
// between quotes.
var markup = regexp.MustCompile(`[^\pL\pN .,()=!+/'?…×-]|direction `)

func quote(text string) string {
	return markup.ReplaceAllStringFunc(text, func(found string) string {
		runes := []rune(found)
		return fmt.Sprintf("%s#%d;", string(runes[:len(runes)-1]), runes[len(runes)-1])
	})
}
