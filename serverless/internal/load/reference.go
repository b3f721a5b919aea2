package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sagagen/saga/annotations"
	"github.com/sagagen/saga/internal/lists"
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
func suggest(name string, names []string) string {
	plain := func(name string) string { return separators.Replace(strings.ToLower(name)) }
	name, candidates := plain(name), lists.Map(names, plain)
	// One letter makes another word of a short name, and long names are slow to compare, so those must match exactly.
	if 4 <= len(name) && len(name) <= 64 {
		name = cmp.Or(annotations.Closest(name, candidates), name)
	}
	if i := slices.Index(candidates, name); i >= 0 {
		return fmt.Sprintf("; did you mean %q?", names[i])
	}
	return ""
}
