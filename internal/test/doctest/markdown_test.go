package doctest

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

const root = "../../.."

var repository = os.DirFS(root)

// A page is what the checks need of a Markdown file.
type page struct {
	name    string
	code    []passage // the Go blocks
	links   []passage
	anchors map[string]bool
}

// A passage is text that starts at a line of a page.
type passage struct {
	line int
	text string
}

var (
	fence     = regexp.MustCompile("^\\s*(```+|~~~+)\\s*(\\w*)")
	heading   = regexp.MustCompile(`^#+ +(.*)`)
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)|^\[[^\]]+\]: +(\S+)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func parse(name, text string) page {
	p := page{name: name, anchors: map[string]bool{}}
	var (
		opening string // the fence of the block that the line is in
		isGo    bool
	)
	for i, line := range strings.Split(text, "\n") {
		switch m := fence.FindStringSubmatch(line); {
		case opening == "" && m != nil:
			opening, isGo = m[1], strings.EqualFold(m[2], "go") || m[2] == "golang"
			if isGo {
				p.code = append(p.code, passage{line: i + 1})
			}
		case opening == "":
			p.readProse(i+1, line)
		case m != nil && m[2] == "" && strings.HasPrefix(m[1], opening):
			opening = ""
		case isGo:
			p.code[len(p.code)-1].text += line + "\n"
		}
	}
	return p
}

// readProse names headings as GitHub does.
func (p *page) readProse(number int, line string) {
	if m := heading.FindStringSubmatch(line); m != nil {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
		anchor := slug
		for n := 1; p.anchors[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", slug, n)
		}
		p.anchors[anchor] = true
	}
	for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
		p.links = append(p.links, passage{number, m[1] + m[2]})
	}
}

// manual returns the README, and then the pages for contributors and those under docs.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	names, err := fs.Glob(repository, "docs/*.md")
	must(t, err)
	for _, name := range append([]string{"README.md", "ARCHITECTURE.md", "CONTRIBUTING.md"}, names...) {
		text, err := fs.ReadFile(repository, name)
		must(t, err)
		pages = append(pages, parse(name, string(text)))
	}
	return pages
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
