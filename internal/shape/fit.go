package shape

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Strictness says which stored keys a struct may leave unread.
type Strictness uint8

const (
	// Whole allows only keys whose values are zero, such as those of a field that a newer build has added and not used.
	Whole Strictness = iota
	// Sent is Whole for a value that its sender can still correct. It allows those keys only if none of the struct's own
	// is missing, since the value is otherwise of another type.
	Sent
	// Exact allows none, and no null for the whole value. It is for JSON that a person has typed, where an unknown key is
	// a misspelling.
	Exact
	// Part allows any, as long as each of the struct's fields has a key. It is for a reader that wants only some fields,
	// and still finds a field that was renamed.
	Part
)

// Misfit says where and why a value does not fit a shape.
type Misfit struct {
	Problem string
	// Remedy is the change to the reader's code that would let it read a value which is already stored.
	Remedy string
	// Fields are those of the struct, if the problem is a key that it does not know.
	Fields []string
}

func (m *Misfit) Error() string { return m.Problem + "; " + m.Remedy }

// ForSender returns the misfit as an error for someone who can still correct the value.
func (m *Misfit) ForSender() error {
	if m.Fields != nil {
		return fmt.Errorf("%s; the fields are %q", m.Problem, m.Fields)
	}
	return errors.New(m.Problem)
}

const restoreType = "restore its type, and add a field or a parameter for the new one"

// Fit checks a value against the shape. It returns the value with its keys changed as the saga tags declare, and the first
// place at which decoding would lose or alter something. name stands for the whole value in paths, and may be empty.
func (s *Shape) Fit(name string, data json.RawMessage, note *Note, strictness Strictness) (json.RawMessage, *Misfit) {
	if strictness == Whole && note != nil && note.Loose {
		strictness = Part
	}
	if s != nil && s.Proto != nil {
		fitted, _, misfit := s.FitMessage(name, data, note, strictness)
		return fitted, misfit
	}
	if misfit := s.refuseProtoJSON(name, note); misfit != nil {
		return data, misfit
	}
	f := fitter{strictness: strictness}
	if strictness == Exact && kindOf(data) == Nothing && s.needsValue() {
		f.report(name, "is null, want "+string(s.Kind), restoreType)
	}
	return f.fit(s, name, data, note), f.misfit
}

// IsStructWithFields reports whether this is the shape of a struct that has something to store.
func (s *Shape) IsStructWithFields() bool { return s != nil && s.Kind == Object && len(s.Fields) > 0 }

func (s *Shape) needsValue() bool {
	if s == nil || s.Kind == Object {
		return s.IsStructWithFields()
	}
	return !slices.Contains([]Kind{Any, Custom, Nothing, Bytes}, s.Kind)
}

// Essence returns a value without its zero fields, and with the others under their present names. Two versions of a
// program that are given the same values write the same essence, though maybe with its keys in another order.
func (s *Shape) Essence(data json.RawMessage, note *Note) json.RawMessage {
	switch {
	case s != nil && s.Proto != nil && kindOf(data) != Nothing: // both forms of a message have the same essence
		return newMessageFitter(s.Proto, note).fitMessage(s.Proto.Root, location{note: note}, data)
	case note.form() == ProtoJSON:
		return data // with no schema, it is not known which zeros are data
	}
	f := fitter{dropsZeros: true}
	return f.fit(s, "", data, note)
}

// fitter walks a value and a shape side by side. It goes on after a misfit, so that the declared changes are all made.
type fitter struct {
	strictness Strictness
	dropsZeros bool
	// insideCustom says that an UnmarshalJSON method gets this part of the value, and may read any JSON.
	insideCustom bool
	misfit       *Misfit
}

func (f *fitter) report(path, problem, remedy string) {
	f.fail(&Misfit{Problem: cmp.Or(path, "it") + " " + problem, Remedy: remedy})
}

func (f *fitter) fail(m *Misfit) {
	if f.misfit == nil && !f.insideCustom {
		f.misfit = m
	}
}

func (f *fitter) fit(s *Shape, path string, data json.RawMessage, note *Note) json.RawMessage {
	found := kindOf(data)
	switch {
	case s == nil || s.Kind == Any || found == Nothing:
	case s.Kind == Nothing:
		if !note.IsZero(data) {
			f.report(path, "has a value, and the code takes none", "restore the parameter, if only as _")
		}
	case s.Kind == Custom:
		return f.fitCustom(s, path, data, note)
	case found == Object && (s.Kind == Object || s.Kind == Map), found == Array && s.Kind == Array:
		return f.fitParts(s, path, data, note)
	default:
		if problem := s.scalarProblem(data, note); problem != "" {
			f.report(path, problem, restoreType)
		}
	}
	return data
}

func (f *fitter) fitParts(s *Shape, path string, data json.RawMessage, note *Note) json.RawMessage {
	if f.strictness == Exact && kindOf(data) == Object {
		if key, found := repeatedKey(data); found {
			f.report(path, fmt.Sprintf("has the key %q twice", key), restoreType)
		}
	}
	switch found := kindOf(data); {
	case found == Array && s.Elem != nil:
		return f.fitArray(s, path, data, note)
	case found == Object && s.Elem != nil:
		return f.fitMap(s, path, data, note)
	case found == Object && s.Kind != Map:
		return f.fitStruct(s, path, data, note)
	}
	return data
}

func (f *fitter) fitCustom(s *Shape, path string, data json.RawMessage, note *Note) json.RawMessage {
	inner := fitter{dropsZeros: f.dropsZeros, insideCustom: true}
	data = inner.fitParts(s, path, data, note)
	if s.goType == nil || f.insideCustom || f.dropsZeros {
		return data
	}
	members := membersOf(data)
	for _, key := range s.fieldsHandedOn(data) {
		f.checkWriter(s, path, key, note)
		// The method may read other keys inside the field, and ignoredKey looks for those.
		plain := fitter{strictness: Part}
		if plain.fit(s.Fields[key], join(path, key), members[key], note.member(key)); plain.misfit != nil && plain.misfit.Fields == nil {
			f.fail(plain.misfit)
		}
	}
	if f.strictness == Part {
		return data
	}
	if key, keyPath := ignoredKey(s.goType, path, data, note); key != "" {
		f.fail(unknownField(s, key, keyPath))
	}
	return data
}

func (f *fitter) fitArray(s *Shape, path string, data json.RawMessage, note *Note) json.RawMessage {
	elements, changed := elementsOf(data), false
	for i, stored := range elements {
		if s.Length != nil && i >= *s.Length && !note.element().IsZero(stored) {
			f.report(path, fmt.Sprintf("has %d elements, and the array holds %d", len(elements), *s.Length), restoreType)
		}
		elements[i] = f.fit(s.Elem, fmt.Sprintf("%s[%d]", path, i), stored, note.element())
		changed = changed || !bytes.Equal(elements[i], stored)
	}
	return encodeIf(changed, elements, data)
}

var integerSpelling = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

func (f *fitter) fitMap(s *Shape, path string, data json.RawMessage, note *Note) json.RawMessage {
	members, changed := membersOf(data), false
	for _, key := range sortedKeys(members) {
		if s.IntegerKeys && !integerSpelling.MatchString(key) {
			f.report(path, fmt.Sprintf("has the key %q, which is not how an integer is written", key), restoreType)
		} else if s.IntegerKeys && s.integerProblem(key) != "" {
			f.report(path, fmt.Sprintf("has the key %q, which %s", key, s.integerProblem(key)), restoreType)
		}
		stored := members[key]
		members[key] = f.fit(s.Elem, join(path, key), stored, note.member(key))
		changed = changed || !bytes.Equal(members[key], stored)
	}
	return encodeIf(changed, members, data)
}

func (f *fitter) fitStruct(s *Shape, path string, data json.RawMessage, note *Note) json.RawMessage {
	if s.Mistake != "" {
		f.report(path, "has a type with a wrong tag", s.Mistake)
	}
	members := membersOf(data)
	fitted := make(map[string]json.RawMessage, len(members))
	filled := map[string]bool{}
	var unread []string
	for _, key := range sortedKeys(members) {
		f.checkWriter(s, path, key, note)
		field, dropped := s.fieldFor(key)
		_, hasOwnKey := members[field]
		isTaken := filled[field] || hasOwnKey && field != key || note.areTwins(key, field)
		switch {
		case dropped:
		case field == "" || isTaken:
			unread = append(unread, key)
			if f.insideCustom {
				fitted[key] = members[key]
			}
		case f.dropsZeros && note.member(key).IsZero(members[key]):
		default:
			filled[field] = true
			name := field
			if f.insideCustom && strings.EqualFold(key, field) {
				name = key // the method may tell the two apart
			}
			fitted[name] = f.fit(s.Fields[field], join(path, key), members[key], note.member(key))
		}
	}
	for _, key := range unread {
		if !f.mayLeaveUnread(s, key, members[key], note, filled) {
			f.fail(unknownField(s, key, join(path, key)))
			fitted[key] = members[key]
		}
	}
	unchanged := maps.EqualFunc(members, fitted, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
	return encodeIf(!unchanged, fitted, data)
}

// checkWriter objects if the field that wrote a key is still there, and another would now read it.
func (f *fitter) checkWriter(s *Shape, path, key string, note *Note) {
	if other := s.presentNameOfWriter(key, note); other != "" {
		f.report(join(path, key), "was written by the field whose JSON name is now "+other,
			"give the two fields back their JSON names or, if that field is new, give it another Go name")
	}
}

// mayLeaveUnread reports whether nothing is lost if no field of the struct takes a key.
func (f *fitter) mayLeaveUnread(s *Shape, key string, value json.RawMessage, note *Note, filled map[string]bool) bool {
	isMissing := func(field string) bool { return !filled[field] && !slices.Contains(s.Optional, field) }
	switch {
	case s.isAddition(key, note):
		return true
	case f.strictness == Exact:
		return false
	case f.strictness == Sent && slices.ContainsFunc(s.fieldNames(), isMissing):
		return false
	case f.strictness == Part && len(filled) == len(s.Fields):
		return true
	}
	return note.member(key).IsZero(value)
}

// isAddition reports whether a key is one that MarshalJSON has added to the fields of a struct. If the writer has left no
// note on that, the reader's own MarshalJSON is the best guide.
func (s *Shape) isAddition(key string, note *Note) bool {
	if note != nil && note.Own != nil {
		return note.isAddition(key)
	}
	_, isField := s.Fields[key]
	_, isWritten := membersOf(s.Zero)[key]
	return note.form() == Any && isWritten && !isField
}

// fieldFor returns the field that takes a stored key, or whether the key was dropped. Like encoding/json, it prefers a
// name that is spelt exactly alike, and then ignores case.
func (s *Shape) fieldFor(key string) (field string, dropped bool) {
	if _, ok := s.Fields[key]; ok {
		return key, false
	}
	if field, ok := s.Was[key]; ok {
		return field, false
	}
	if slices.Contains(s.Dropped, key) {
		return "", true
	}
	isAlike := func(name string) bool { return strings.EqualFold(name, key) }
	for _, name := range s.fieldNames() {
		if isAlike(name) {
			return name, false
		}
	}
	for _, name := range sortedKeys(s.Was) {
		if isAlike(name) {
			return s.Was[name], false
		}
	}
	return "", slices.ContainsFunc(s.Dropped, isAlike)
}

func unknownField(s *Shape, key, path string) *Misfit {
	return &Misfit{
		Problem: fmt.Sprintf("it has the unknown field %q", path),
		Remedy: fmt.Sprintf("tag the field that replaces it `saga:\"was=%s\"`, or give it up with the field _ struct{} `saga:\"dropped=%[1]s\"`, "+
			"or run the newer build that has it", key),
		Fields: s.fieldNames(),
	}
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// encodeIf returns the encoding of parts if they have changed, and otherwise the JSON that they came from.
func encodeIf(changed bool, parts any, original json.RawMessage) json.RawMessage {
	if !changed {
		return original
	}
	return encodeQuietly(parts)
}
