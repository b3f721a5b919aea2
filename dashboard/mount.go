package dashboard

import (
	"net/http"
	"net/url"
	"strings"
)

// ownPath returns the request's path below the place where the dashboard is mounted. It is empty for that place
// without its final slash.
func (s *server) ownPath(r *http.Request) string {
	got, asked := r.URL.EscapedPath(), askedPath(r)
	if got == "" && !strings.HasSuffix(asked, "/") {
		return ""
	}
	own := "/" + strings.TrimPrefix(got, "/")
	// A ServeMux leaves its pattern on the request whether or not StripPrefix comes after it.
	stripped := got != asked && s.hasPath(own)
	if rest, ok := below(r.Pattern, own); ok && !stripped {
		return rest
	}
	return own
}

// askedPath returns the path as the client sent it.
func askedPath(r *http.Request) string {
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil {
		return asked.EscapedPath()
	}
	return "/"
}

// below returns what follows a ServeMux's pattern for a subtree in an escaped path. It does not ask a ServeMux,
// which would panic at the patterns that other routers leave on a request.
func below(pattern, escaped string) (rest string, ok bool) {
	if !strings.HasSuffix(pattern, "/") && !strings.HasSuffix(pattern, "...}") {
		return "", false
	}
	folders := strings.Split(pattern, "/") // the first holds the method and the host
	segments := strings.SplitN(escaped, "/", len(folders))
	if len(segments) < len(folders) {
		return "", false
	}
	for i := 1; i < len(folders)-1; i++ {
		if !strings.HasPrefix(folders[i], "{") && unescape(folders[i]) != unescape(segments[i]) {
			return "", false
		}
	}
	return "/" + segments[len(segments)-1], true
}

func unescape(segment string) string {
	if plain, err := url.PathUnescape(segment); err == nil {
		return plain
	}
	return segment
}
