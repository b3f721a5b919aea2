package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/saga/serverless/internal/source"
)

// maxSuggested is the number of problems after which no more names are suggested, since that takes quadratic time.
const maxSuggested = 100

// named declares the entries of a section, and returns those that are objects.
func (l *loader) named(items []*source.Node, section string) (entries []*object) {
	names := map[string]source.Position{}
	l.declared[section] = names
	for _, item := range items {
		o := l.object(item, "each "+section)
		if !o.sound {
			continue
		}
		o.what = "the " + section
		name := o.requiredText("name")
		if first, ok := names[name]; ok {
			l.problem(o.at("name"), "the %s %q is already defined at %s", section, name, first)
		} else if name != "" {
			names[name] = o.at("name")
		}
		if l.checkName(o.at("name"), "the name", name); name != "" {
			o.what = fmt.Sprintf("the %s %q", section, name)
		}
		entries = append(entries, o)
	}
	return entries
}

// reference returns the name of an entry of a section. It is empty if n is nil or names none.
func (l *loader) reference(n *source.Node, section string) string {
	name := l.text(n, "the name of a "+section)
	if _, ok := l.declared[section][name]; ok {
		return name
	}
	if n != nil && (name != "" || n.Kind == source.String) {
		l.undefined(n.Position, section, name)
	}
	return ""
}

func (l *loader) undefined(at source.Position, section, name string) {
	if l.unread[section] {
		return
	}
	var hint string
	if len(l.problems) < maxSuggested {
		hint = suggest(name, slices.Sorted(maps.Keys(l.declared[section])))
	}
	l.problem(at, "undefined %s %q%s", section, name, hint)
}

var separators = strings.NewReplacer(" ", "", "-", "", "_", "")

// suggest returns the end of a message, if one of the names is close to the given one.
func suggest(name string, names []string) (hint string) {
	name = separators.Replace(strings.ToLower(name))
	best := 1 + min(2, len(name)/4)
	for _, candidate := range names {
		plain := separators.Replace(strings.ToLower(candidate))
		if len(name) > 64 || max(len(name)-len(plain), len(plain)-len(name)) >= best {
			continue
		}
		if d := distance(name, plain); d < best {
			best, hint = d, fmt.Sprintf("; did you mean %q?", candidate)
		}
	}
	return hint
}

// distance is the number of bytes to add, drop or change to make a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
