package shape

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

// maxProbes bounds the keys that one value is decoded without. A type that reads so many keys which it does not write
// is treating them as data.
const maxProbes = 64

// ignoredKey returns a key, and its path, that a type with its own UnmarshalJSON would lose. Only the method knows what
// it reads, so it is tried: a key is lost if the type does not write it back, and decodes the same value without it.
//
// If the value does not decode at all, there is no such key, and the caller's own decoding gives the error.
func ignoredKey(t reflect.Type, path string, data json.RawMessage, note *Note) (key, keyPath string) {
	if kind := kindOf(data); kind != Object && kind != Array {
		return "", ""
	}
	p := prober{goType: t, probed: map[string]bool{}}
	if p.whole = p.decode(data); p.whole == nil {
		return "", ""
	}
	return p.search(path, data, encodeQuietly(p.whole), note, func(part json.RawMessage) json.RawMessage { return part })
}

// fieldsHandedOn returns the fields to which a struct's own UnmarshalJSON gives just what encoding/json would. The method
// has converted nothing there, so they lose what any other field would.
func (s *Shape) fieldsHandedOn(data json.RawMessage) (names []string) {
	whole, members := (&prober{goType: s.goType}).decode(data), membersOf(data)
	if whole == nil {
		return nil
	}
	for _, f := range s.goFields {
		field, err := reflect.ValueOf(whole).Elem().FieldByIndexErr(f.index)
		plain := (&prober{goType: f.typ}).decode(members[f.name])
		if err == nil && plain != nil && field.CanInterface() && reflect.DeepEqual(field.Addr().Interface(), plain) {
			names = append(names, f.name)
		}
	}
	return names
}

type prober struct {
	goType reflect.Type
	whole  any             // a pointer to what the stored value decodes to
	probed map[string]bool // by path
}

// decode returns nil if the method fails or panics.
func (p *prober) decode(data json.RawMessage) (pointer any) {
	defer func() { _ = recover() }()
	if v := reflect.New(p.goType).Interface(); json.Unmarshal(data, v) == nil {
		return v
	}
	return nil
}

// search compares a part of the stored value with the same part of what the type has written back. replace returns the
// whole stored value with another part in its place.
func (p *prober) search(path string, stored, written json.RawMessage, note *Note, replace func(json.RawMessage) json.RawMessage) (key, keyPath string) {
	switch {
	case kindOf(stored) == Array && kindOf(written) == Array:
		return p.searchArray(path, elementsOf(stored), elementsOf(written), note, replace)
	case kindOf(stored) == Object:
		return p.searchObject(path, membersOf(stored), membersOf(written), note, replace)
	}
	return "", ""
}

func (p *prober) searchArray(path string, stored, written []json.RawMessage, note *Note, replace func(json.RawMessage) json.RawMessage) (key, keyPath string) {
	for i := 0; i < min(len(stored), len(written)) && key == ""; i++ {
		key, keyPath = p.search(path+"[i]", stored[i], written[i], note.element(), func(part json.RawMessage) json.RawMessage {
			elements := slices.Clone(stored)
			elements[i] = part
			return replace(encodeQuietly(elements))
		})
	}
	return key, keyPath
}

func (p *prober) searchObject(path string, stored, written map[string]json.RawMessage, note *Note, replace func(json.RawMessage) json.RawMessage) (string, string) {
	// If the method has given a field a default, that field may be the successor of one that was zero.
	hasDefault := false
	for key, value := range written {
		hasDefault = hasDefault || stored[key] == nil && !(*Note)(nil).IsZero(value)
	}
	for _, key := range sortedKeys(stored) {
		// replaceMember leaves the key out if it is given no value.
		replaceMember := func(value json.RawMessage) json.RawMessage {
			members := maps.Clone(stored)
			if members[key] = value; value == nil {
				delete(members, key)
			}
			return replace(encodeQuietly(members))
		}
		keyPath := join(path, key)
		if again, ok := written[key]; ok {
			if inner, innerPath := p.search(keyPath, stored[key], again, note.member(key), replaceMember); inner != "" {
				return inner, innerPath
			}
			continue
		}
		isHarmless := note.isAddition(key) || !hasDefault && note.member(key).IsZero(stored[key])
		if isHarmless || p.probed[keyPath] || len(p.probed) == maxProbes {
			continue
		}
		p.probed[keyPath] = true
		if reflect.DeepEqual(p.whole, p.decode(replaceMember(nil))) {
			return key, keyPath
		}
	}
	return "", ""
}
