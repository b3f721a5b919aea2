package load

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sagagen/saga/serverless/internal/source"
)

// object reads an object's fields, and remembers which were asked for: any other is a mistake, and one that is passed
// over in silence, such as compensatedby, is a refund that never happens.
type object struct {
	*source.Node
	l     *loader
	what  string
	asked map[string]bool
	sound bool // it is there, and is an object
}

// object returns an empty one if n is nil, or is no object.
func (l *loader) object(n *source.Node, what string) *object {
	o := &object{Node: n, l: l, what: what, asked: map[string]bool{}}
	if o.sound = l.is(n, source.Object, what); !o.sound {
		o.Node = &source.Node{}
		if n != nil {
			o.Position = n.Position
		}
	}
	return o
}

// is reports whether n is there and of that kind, and complains if it is of another.
func (l *loader) is(n *source.Node, kind source.Kind, what string) bool {
	if n != nil && n.Kind != kind {
		l.problem(n.Position, "%s must be %s, not %s", what, kind, n.Kind)
	}
	return n != nil && n.Kind == kind
}

// text takes a number too, since a version or a code is often written as one.
func (l *loader) text(n *source.Node, what string) string {
	if n != nil && (n.Kind == source.Number || n.Kind == source.Bool) || l.is(n, source.String, what) {
		return n.Text
	}
	return ""
}

// get returns the value of the first of the keys that is there.
func (o *object) get(keys ...string) (found *source.Node) {
	for _, key := range slices.Backward(keys) {
		if o.asked[key] = true; o.Get(key) != nil {
			found = o.Get(key)
		}
	}
	return found
}

// at returns the position of a key, or the object's own.
func (o *object) at(key string) source.Position {
	for _, f := range o.Fields {
		if f.Key == key {
			return f.Position
		}
	}
	return o.Position
}

// require returns the value of the first of the keys that is there, and complains if none is.
func (o *object) require(keys ...string) *source.Node {
	n := o.get(keys...)
	if n != nil && (n.Kind != source.String || n.Text != "") {
		return n
	}
	if o.sound {
		o.l.problem(o.Position, "%s needs %q", o.what, keys[0])
	}
	return nil
}

func (o *object) text(key string) string { return o.l.text(o.get(key), key) }

func (o *object) requiredText(key string) string { return o.l.text(o.require(key), key) }

func (o *object) object(key string) *object { return o.l.object(o.get(key), key) }

// shorthand reads a value that is either an object, or a string that stands for one with only that key.
func (l *loader) shorthand(n *source.Node, what, key string) *object {
	if n != nil && (n.Kind == source.String || n.Kind == source.Number) {
		n = &source.Node{Position: n.Position, Kind: source.Object, Fields: []source.Field{{Position: n.Position, Key: key, Value: n}}}
	}
	return l.object(n, what)
}

func (o *object) list(key string) []*source.Node {
	if n := o.get(key); o.l.is(n, source.List, key) {
		return n.Items
	}
	return nil
}

// filledList is a list that must have something in it.
func (o *object) filledList(key string) []*source.Node {
	if n := o.require(key); n != nil && n.Kind == source.List && len(n.Items) == 0 {
		o.l.problem(n.Position, "%s is empty", key)
	}
	return o.list(key)
}

// readAll reads each entry of a section, and complains of the keys that are left over.
func readAll(entries []*object, read func(*object)) {
	for _, o := range entries {
		read(o)
		o.close()
	}
}

// each reads the objects of a list.
func (l *loader) each(items []*source.Node, what string, read func(*object)) {
	for _, item := range items {
		if o := l.object(item, what); o.sound {
			read(o)
			o.close()
		}
	}
}

func (o *object) flag(key string, otherwise bool) bool {
	n := o.get(key)
	if n == nil {
		return otherwise
	}
	text := strings.ToLower(n.Text)
	if !slices.Contains([]string{"true", "yes", "false", "no"}, text) {
		o.l.problem(n.Position, "%s must be true or false", key)
	}
	return text == "true" || text == "yes"
}

// choice returns one of the choices. The first is the default.
func (o *object) choice(key string, choices ...string) string {
	text := o.text(key)
	if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
		return choices[i]
	}
	if text != "" {
		o.l.problem(o.at(key), "%s must be %s, not %q", key, strings.Join(choices, " or "), text)
	}
	return choices[0]
}

// number returns zero if the key is not there. valid says which numbers are, and want says it in words.
func (o *object) number(key, want string, valid func(float64) bool) float64 {
	n := o.get(key)
	if n == nil {
		return 0
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(n.Text), 64)
	if err != nil || math.IsInf(f, 0) || !valid(f) {
		o.l.problem(n.Position, "%s must be %s, not %q", key, want, n.Text)
		return 0
	}
	return f
}

func (o *object) count(key string) int {
	return int(o.number(key, "a whole number from 1", func(f float64) bool { return f >= 1 && f <= math.MaxInt32 && f == math.Trunc(f) }))
}

// close complains of the keys that nothing has asked for. Those that only describe are allowed anywhere.
func (o *object) close() {
	o.get("id", "name", "description", "metadata")
	for _, f := range o.Fields {
		switch {
		case o.asked[f.Key]:
		case o.asked["timeouts"] && strings.HasSuffix(f.Key, "Timeout"):
			o.l.problem(f.Position, "%s belongs under \"timeouts\"", f.Key)
		default:
			o.l.problem(f.Position, "%s has no key %q%s", o.what, f.Key, suggest(f.Key, slices.Sorted(maps.Keys(o.asked))))
		}
	}
}

// closeLeniently is for the top level, where a definition may have keys of its own.
func (o *object) closeLeniently() {
	for _, f := range o.Fields {
		for key := range o.asked {
			if !o.asked[f.Key] && o.Get(key) == nil && (strings.EqualFold(f.Key, key) || strings.EqualFold(f.Key+"s", key)) {
				o.l.problem(f.Position, "%s has no key %q; did you mean %q?", o.what, f.Key, key)
			}
		}
	}
}
