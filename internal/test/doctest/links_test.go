package doctest

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"testing"
	"testing/fstest"
)

// resolve returns why a link on the page named from leads nowhere. It passes links to other sites.
func resolve(files fs.FS, from, link string) error {
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return err
	}
	target := from
	if u.Path != "" {
		target = path.Join(path.Dir(from), u.Path)
	}
	if _, err := fs.Stat(files, target); err != nil || u.Fragment == "" || path.Ext(target) != ".md" {
		return err
	}
	text, err := fs.ReadFile(files, target)
	if err == nil && !parse(target, string(text)).anchors[u.Fragment] {
		err = fmt.Errorf("%s has no such heading", target)
	}
	return err
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for _, l := range p.links {
			if err := resolve(repository, p.name, l.text); err != nil {
				t.Errorf("%s:%d: the link to %s: %v", p.name, l.line, l.text, err)
			}
		}
	}
}

func TestReadmeLinksToEveryPage(t *testing.T) {
	pages := manual(t)
	for _, p := range pages[1:] {
		if !slices.ContainsFunc(pages[0].links, func(l passage) bool { return l.text == p.name }) {
			t.Errorf("the README's table lacks %s", p.name)
		}
	}
}

func TestLinkToAMissingFileOrHeadingIsFound(t *testing.T) {
	const text = "# On `Scope`, briefly\n" +
		"[a](#on-scope-briefly) [b](../main.go) [c](https://example.com/x.md) `f[T](x)`\n" +
		"```sh\n# a remark\nf[T](x)\n```\n" +
		"[d](gone.md) [e](a.md#a-remark)\n[f]: main.go\n"
	files := fstest.MapFS{"docs/a.md": {Data: []byte(text)}, "main.go": {}}
	var broken []string
	for _, l := range parse("docs/a.md", text).links {
		if resolve(files, "docs/a.md", l.text) != nil {
			broken = append(broken, l.text)
		}
	}
	if want := []string{"gone.md", "a.md#a-remark", "main.go"}; !slices.Equal(broken, want) {
		t.Errorf("broken links: got %q, want %q", broken, want)
	}
}
