package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets
	assetFiles embed.FS
)

// page is what the layout shows.
type page struct {
	Template string // the file that defines "main"
	Title    string
	Section  string // the entry of the navigation that it belongs to
	Live     bool   // the browser keeps it up to date
	Bare     bool   // it has no navigation
	View     any

	// These are filled in by render.
	User                 User
	ReadOnly, IsSignedIn bool
	// IsDemoted says that the user is read-only only because their session could not be stored.
	IsDemoted bool
}

// May reports whether the user may take the action with the name, as in {{if $.May "start"}}.
func (p page) May(action string) bool { return p.User.may(Action(action)) }

// UserName is empty for a user who has no name.
func (p page) UserName() string {
	if p.User.Name == unnamed {
		return ""
	}
	return p.User.Name
}

// templates are parsed at first use, so that a program that only links the dashboard does not pay for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions()).ParseFS(templateFiles, "templates/*.html"))
	files, _ := fs.Glob(templateFiles, "templates/pages/*.html") // the pattern is well formed
	pages := map[string]*template.Template{}
	for _, file := range files {
		pages[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, file))
	}
	return pages
})

func (s *server) render(w http.ResponseWriter, status int, p page) error {
	p.User, p.ReadOnly, p.IsSignedIn = s.user, s.readOnly, s.session != nil
	p.IsDemoted = p.IsSignedIn && !s.session.isStored && !s.isReadOnly && len(s.session.token.user.May) > 0
	var body bytes.Buffer
	if err := templates()[p.Template].Execute(&body, p); err != nil {
		return fmt.Errorf("render the page: %w", err)
	}
	return writeBody(w, status, "text/html; charset=utf-8", body.Bytes())
}

var assetTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

func assetRoutes() (all []route) {
	files, _ := fs.Glob(assetFiles, "assets/*") // the pattern is well formed
	for _, file := range files {
		all = append(all, route{method: http.MethodGet, path: "/" + file, serve: (*server).serveAsset, public: true})
	}
	return all
}

// serveAsset has browsers ask again each time, so that a new version never meets an old style sheet.
func (*server) serveAsset(w http.ResponseWriter, r *http.Request) error {
	content, err := assetFiles.ReadFile(r.URL.Path[1:])
	if err != nil {
		return err
	}
	digest := sha256.Sum256(content)
	w.Header().Set("ETag", `"`+hex.EncodeToString(digest[:12])+`"`)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("Content-Type", assetTypes[path.Ext(r.URL.Path)])
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	return nil
}
