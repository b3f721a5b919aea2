package dashboard

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

// placeParameters say where in a list a person is, and what they have ticked. trail has the cursors of the pages before this one.
var placeParameters = []string{"cursor", "trail", "ticked"}

// readListQuery returns the query of a list, or of a page that acts on one and has more parameters. It refuses any other parameter,
// since a misspelt filter would otherwise match everything. With that error it still returns the query.
//
// A form cannot hold every text, so it passes on those that it does not show as one query, in the parameter kept.
func readListQuery(r *http.Request, more ...string) (url.Values, error) {
	query := r.URL.Query()
	for _, text := range query["kept"] {
		kept, err := url.ParseQuery(text)
		if err != nil {
			return query, invalid("the query is malformed: %v", err)
		}
		for name, values := range kept {
			query[name] = append(query[name], values...)
		}
	}
	query.Del("kept")
	known, canRepeat := slices.Concat(filterParameters, placeParameters, more), slices.Concat(repeatable, []string{"trail", "ticked"})
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return query, invalid("%.80q is not a filter; there are %s", name, strings.Join(filterParameters, ", "))
		}
		if len(query[name]) > 1 && !slices.Contains(canRepeat, name) {
			return query, invalid("the parameter %s is given more than once", name)
		}
	}
	return query, nil
}

// trimmed returns a list's query without the white space that pasting adds, and reports whether there was any.
func trimmed(query url.Values) (tidy url.Values, differs bool) {
	tidy = maps.Clone(query)
	for _, name := range []string{"workflow", "version", "step", "id_prefix", "error", "metadata"} {
		if !query.Has(name) {
			continue
		}
		tidy[name] = lists.Map(query[name], func(text string) string {
			if key, value, isPair := strings.Cut(text, "="); isPair && name == "metadata" {
				return strings.TrimSpace(key) + "=" + strings.TrimSpace(value)
			}
			return strings.TrimSpace(text)
		})
		differs = differs || !slices.Equal(tidy[name], query[name])
	}
	return tidy, differs
}
