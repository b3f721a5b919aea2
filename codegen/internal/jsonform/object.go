package jsonform

import (
	"go/types"
	"slices"
)

// An Object is the JSON form of a struct that no method takes over. Each list is in the order of the declarations.
type Object struct {
	Stored   []Field // the fields that have a key
	Embedded []Field // the embedded structs whose fields count as the struct's own
	Lost     []Lost
}

// A Lost field is neither written nor read.
type Lost struct {
	Field
	Reason Reason
	Rival  Field // the field that it lost to; not set for Unexported and Skipped
}

// A Reason says why a field is lost.
type Reason int

const (
	// Unexported is for an unexported field, _ included, that does not embed a struct.
	Unexported Reason = iota + 1
	// Skipped is for a field that is tagged `json:"-"`.
	Skipped
	// Hidden is for a field whose rival has the same JSON name, and is embedded less deeply.
	Hidden
	// Outranked is for a field whose rival, at the same depth, is given that field's name by a tag.
	Outranked
	// Ambiguous is for a field whose rival has an equal claim to the JSON name, so that neither is stored.
	Ambiguous
	// Repeated is for an embedded struct whose type its rival embeds too. The rival's Var is nil if the type is the
	// outermost struct itself.
	Repeated
)

// ObjectOf returns the form of t, whose underlying type must be a struct. It disregards t's methods; see [FormOf].
func ObjectOf(t types.Type) Object {
	var (
		object   Object
		claims   []Field     // the fields that ask for a key, the least deep first
		expanded []embedding // the first embedding of each type
	)
	for queue := []embedding{{typ: t}}; len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		first := slices.IndexFunc(expanded, func(other embedding) bool { return types.Identical(e.typ, other.typ) })
		isRepeat := first >= 0
		if !isRepeat {
			expanded = append(expanded, e)
		} else if e.belowRepeat || len(expanded[first].field.Path) < len(e.field.Path) {
			object.Lost = append(object.Lost, Lost{e.field, Repeated, expanded[first].field})
			continue
		}
		if e.field.Var != nil {
			object.Embedded = append(object.Embedded, e.field)
		}

		// When a type is embedded twice at one depth, its own fields claim their names twice, and so cancel out. The
		// structs that it embeds in turn count once, for the first embedding.
		s := e.typ.Underlying().(*types.Struct)
		for i := range s.NumFields() {
			f := e.field.child(s, i)
			switch inner := f.embeddedStruct(); {
			case f.Tag.Get("json") == "-":
				object.Lost = append(object.Lost, Lost{Field: f, Reason: Skipped})
			case inner == nil && !f.Var.Exported():
				object.Lost = append(object.Lost, Lost{Field: f, Reason: Unexported})
			case inner != nil && !f.Tagged:
				queue = append(queue, embedding{typ: inner, field: f, belowRepeat: isRepeat})
			default:
				claims = append(claims, f)
			}
		}
	}
	object.settle(claims)

	byDeclaration := func(a, b Field) int { return slices.Compare(a.Index, b.Index) }
	slices.SortFunc(object.Stored, byDeclaration)
	slices.SortFunc(object.Embedded, byDeclaration)
	slices.SortFunc(object.Lost, func(a, b Lost) int { return byDeclaration(a.Field, b.Field) })
	return object
}

// Declaring returns the fields whose saga tags speak for this struct, the stored ones first. It leaves out a field that
// lost its name to a rival, whose tag is meant for the other uses of the struct that declares it.
func (o Object) Declaring() []Field {
	fields := slices.Concat(o.Stored, o.Embedded)
	for _, lost := range o.Lost {
		if lost.Reason == Unexported || lost.Reason == Skipped {
			fields = append(fields, lost.Field)
		}
	}
	return fields
}

// An embedding is a struct whose fields are to be added to the object.
type embedding struct {
	typ         types.Type
	field       Field // zero for the outermost struct
	belowRepeat bool  // the struct that embeds it is itself embedded for the second time
}

// settle gives each JSON name to the field with the best claim, if there is just one. The claims are in order of depth.
func (o *Object) settle(claims []Field) {
	byName := map[string][]Field{}
	for _, f := range claims {
		byName[f.Name] = append(byName[f.Name], f)
	}
	for _, rivals := range byName {
		depth := len(rivals[0].Path)
		best := rivals[0]
		if i := slices.IndexFunc(rivals, func(f Field) bool { return f.Tagged && len(f.Path) == depth }); i >= 0 {
			best = rivals[i]
		}

		var equal []Field
		for _, f := range rivals {
			switch {
			case len(f.Path) > depth:
				o.Lost = append(o.Lost, Lost{f, Hidden, best})
			case f.Tagged != best.Tagged:
				o.Lost = append(o.Lost, Lost{f, Outranked, best})
			default:
				equal = append(equal, f)
			}
		}
		if len(equal) == 1 {
			o.Stored = append(o.Stored, best)
			continue
		}
		for i, f := range equal {
			o.Lost = append(o.Lost, Lost{f, Ambiguous, equal[(i+1)%len(equal)]})
		}
	}
}
