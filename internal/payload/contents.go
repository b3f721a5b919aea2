package payload

import (
	"reflect"
	"sync"
)

// contents says which of the things that need special care a type can hold, at any depth.
type contents struct{ times, interfaces bool }

var knownContents sync.Map // reflect.Type → contents

func contentsOf(t reflect.Type) contents {
	if known, ok := knownContents.Load(t); ok {
		return known.(contents)
	}
	var c contents
	c.add(t, map[reflect.Type]bool{})
	knownContents.Store(t, c)
	return c
}

func (c *contents) add(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch kind := t.Kind(); {
	case isTime(t):
		c.times = true
	case kind == reflect.Interface:
		c.interfaces = true
	case kind == reflect.Struct:
		for f := range t.Fields() {
			c.add(f.Type, seen)
		}
	case kind == reflect.Map:
		c.add(t.Key(), seen)
		c.add(t.Elem(), seen)
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array:
		c.add(t.Elem(), seen)
	}
}
