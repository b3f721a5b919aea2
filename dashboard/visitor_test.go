package dashboard_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

// visitor is a browser without scripts. It calls a handler directly, so it works in virtual time.
type visitor struct {
	t       *testing.T
	handler http.Handler
	base    *url.URL
	jar     http.CookieJar
}

func visit(t *testing.T, handler http.Handler, base string) *visitor {
	return &visitor{t, handler, must(url.Parse(base)), must(cookiejar.New(nil))}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// page is an answer, after any redirects.
type page struct {
	*visitor
	url    *url.URL
	status int
	header http.Header
	body   string
	root   *html.Node
}

// ask sends one request. headers are names and values in turn.
func (v *visitor) ask(method, address, body string, headers ...string) *page {
	to := must(v.base.Parse(address))
	var content io.Reader
	if body != "" {
		content = strings.NewReader(body)
	}
	r := httptest.NewRequestWithContext(v.t.Context(), method, to.RequestURI(), content)
	r.Host = to.Host
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	for _, c := range v.jar.Cookies(to) {
		r.AddCookie(c)
	}
	w := httptest.NewRecorder()
	v.handler.ServeHTTP(w, r)
	for _, line := range w.Header().Values("Set-Cookie") {
		v.jar.SetCookies(to, []*http.Cookie{must(http.ParseSetCookie(line))})
	}
	if location := w.Header().Get("Location"); location != "" {
		return v.ask(http.MethodGet, must(to.Parse(location)).String(), "")
	}
	p := &page{visitor: v, url: to, status: w.Code, header: w.Header(), body: w.Body.String(), root: &html.Node{}}
	if strings.HasPrefix(w.Header().Get("Content-Type"), "text/html") {
		p.root = must(html.Parse(w.Body))
	}
	return p
}

func (v *visitor) get(address string) *page { return v.ask(http.MethodGet, address, "") }

// open is get for a page that must be there.
func (v *visitor) open(address string) *page {
	v.t.Helper()
	return v.get(address).is(http.StatusOK)
}

func (p *page) is(status int) *page {
	p.t.Helper()
	if p.status != status {
		p.t.Fatalf("%s: status %d, want %d: %.600s", p.url, p.status, status, strings.Join(p.texts("main"), "")+p.body)
	}
	return p
}

func (p *page) all(selector string) []*html.Node {
	return cascadia.MustCompile(selector).MatchAll(p.root)
}

func attribute(n *html.Node, name string) (value string, ok bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func attr(n *html.Node, name string) string {
	value, _ := attribute(n, name)
	return value
}

func rawText(n *html.Node, between string) string {
	var parts []string
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			parts = append(parts, d.Data)
		}
	}
	return strings.Join(parts, between)
}

func text(n *html.Node) string { return strings.Join(strings.Fields(rawText(n, " ")), " ") }

func (p *page) texts(selector string) (all []string) {
	for _, n := range p.all(selector) {
		all = append(all, text(n))
	}
	return all
}

// shows checks the whole text of every element that the selector finds.
func (p *page) shows(selector string, want ...string) *page {
	p.t.Helper()
	if got := p.texts(selector); !slices.Equal(got, want) {
		p.t.Errorf("%s: %s:\n got %q\nwant %q", p.url, selector, got, want)
	}
	return p
}

// says checks for parts of that text.
func (p *page) says(selector string, parts ...string) *page {
	p.t.Helper()
	got := strings.Join(p.texts(selector), " | ")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			p.t.Errorf("%s: %s lacks %q: %.900q", p.url, selector, part, got)
		}
	}
	return p
}

func (p *page) has(selector string, want int) *page {
	p.t.Helper()
	if got := len(p.all(selector)); got != want {
		p.t.Errorf("%s: %d of %s, want %d", p.url, got, selector, want)
	}
	return p
}

// click follows the first link, or presses the first button, in <main> that has the label. fields are what is typed or
// ticked first, as names and values in turn.
func (p *page) click(label string, fields ...string) *page {
	p.t.Helper()
	return p.clickIn("main", label, fields...)
}

func (p *page) clickIn(selector, label string, fields ...string) *page {
	p.t.Helper()
	for _, n := range p.all(selector + " a, " + selector + " button") {
		switch {
		case text(n) != label:
		case n.Data == "a":
			return p.get(p.resolve(attr(n, "href")))
		default:
			return p.submit(n, fields)
		}
	}
	p.t.Fatalf("%s has no %q in %s: %.900q", p.url, label, selector, p.texts(selector))
	return nil
}

func (p *page) resolve(reference string) string { return must(p.url.Parse(reference)).String() }

// submit sends the form that a control is in.
func (p *page) submit(control *html.Node, fields []string) *page {
	p.t.Helper()
	form := control
	for form.Data != "form" {
		form = form.Parent
	}
	values, typed := url.Values{}, url.Values{}
	for _, n := range cascadia.MustCompile("[name]").MatchAll(form) {
		if value, sent := valueOf(n); sent && (n.Data != "button" || n == control) {
			values.Add(attr(n, "name"), value)
		}
	}
	for pair := range slices.Chunk(fields, 2) {
		if cascadia.MustCompile("[name="+pair[0]+"]").MatchFirst(form) == nil {
			p.t.Fatalf("%s: the form has no field %s", p.url, pair[0])
		}
		typed.Add(pair[0], pair[1])
	}
	maps.Copy(values, typed)
	if attr(form, "method") != "post" {
		return p.get(p.resolve(attr(form, "action") + "?" + values.Encode()))
	}
	return p.ask(http.MethodPost, p.resolve(attr(form, "action")), values.Encode(),
		"Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", "same-origin")
}

func valueOf(n *html.Node) (value string, sent bool) {
	switch {
	case n.Data == "textarea":
		return rawText(n, ""), true
	case n.Data == "select":
		for _, selector := range []string{"option[selected]", "option"} {
			if option := cascadia.MustCompile(selector).MatchFirst(n); option != nil {
				if value, ok := attribute(option, "value"); ok {
					return value, true
				}
				return text(option), true
			}
		}
		return "", false
	case attr(n, "type") == "checkbox":
		_, sent = attribute(n, "checked")
		return attr(n, "value"), sent
	}
	return attr(n, "value"), true
}

// crawl visits all that can be reached by links, and fails on one that is broken or leads out of the dashboard.
func (v *visitor) crawl(each func(*page)) {
	v.t.Helper()
	seen := map[string]bool{v.base.String(): true}
	for queue := []string{v.base.String()}; len(queue) > 0; queue = queue[1:] {
		p := v.open(queue[0])
		each(p)
		for _, n := range p.all("[href], [src], [action]") {
			to := p.resolve(attr(n, "href") + attr(n, "src") + attr(n, "action"))
			if !strings.HasPrefix(to, v.base.String()) {
				v.t.Fatalf("%s leads out of the dashboard, to %s", p.url, to)
			}
			// Of the pages for single events, the first stands for all.
			if to, _, _ = strings.Cut(to, "#"); !seen[to] && n.Data != "form" && (!strings.Contains(to, "event=") || strings.Contains(to, "event=1&")) {
				seen[to], queue = true, append(queue, to)
			}
		}
	}
}
