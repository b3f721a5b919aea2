package breaking

import (
	"fmt"
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sagagen/saga/codegen/internal/dataloss"
	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/internal/lists"
)

// A protobuf message is stored with protojson, under the names that its fields and its enums' values have in the .proto
// file. Generated Go code has those names in its struct tags and in a map for each enum.

// isEnum reports whether the type of a message's field is an enum. No other number there has methods.
func isEnum(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && structureOf(t) == number && named.NumMethods() > 0
}

// A messageField is a field of a message, or one of the choices of a oneof.
type messageField struct {
	*types.Var
	name, number string
	jsonName     string // empty if it is the same as name
	oneof        string // empty if it is in none
}

func messageFields(message types.Type) []messageField {
	var fields []messageField
	s := message.Underlying().(*types.Struct)
	for i := range s.NumFields() {
		v, tag := s.Field(i), reflect.StructTag(s.Tag(i))
		if oneof := tag.Get("protobuf_oneof"); oneof != "" {
			for _, choice := range oneofChoices(v) {
				choice.oneof = oneof
				fields = append(fields, choice)
			}
			continue
		}
		// The tag reads as in "varint,1,opt,name=net_cents,json=netCents,proto3".
		options := strings.Split(tag.Get("protobuf"), ",")
		valueOf := func(prefix string) string {
			option, _ := lists.Find(options, func(option string) bool { return strings.HasPrefix(option, prefix) })
			return strings.TrimPrefix(option, prefix)
		}
		if name := valueOf("name="); name != "" && len(options) > 1 {
			fields = append(fields, messageField{Var: v, name: name, number: options[1], jsonName: valueOf("json=")})
		}
	}
	return fields
}

// oneofChoices returns the fields of the structs that implement a oneof's interface. Each has one.
func oneofChoices(oneof *types.Var) []messageField {
	choice, ok := oneof.Type().Underlying().(*types.Interface)
	if !ok {
		return nil
	}
	var fields []messageField
	scope := oneof.Pkg().Scope()
	for _, name := range scope.Names() {
		t := scope.Lookup(name).Type()
		if _, isType := scope.Lookup(name).(*types.TypeName); isType && structureOf(t) == object && types.Implements(types.NewPointer(t), choice) {
			fields = append(fields, messageFields(t)...)
		}
	}
	return fields
}

func (c *comparison) fitMessages(at site, old, today jsonform.Form) {
	if !c.isKnown(at, old.Type, today.Type) || takesAnything(today.Type) {
		return
	}
	// A well-known type has a JSON form of its own, such as a string for a Timestamp.
	isWellKnown := func(t types.Type) bool {
		return strings.HasPrefix(types.TypeString(t, nil), "google.golang.org/protobuf/types/known/")
	}
	switch {
	case !dataloss.IsProtobufMessage(old.Type) || !dataloss.IsProtobufMessage(today.Type):
		c.changedType(at, old.Type, today.Type, "and protobuf messages are stored in another form than other types")
	case isWellKnown(old.Type) || isWellKnown(today.Type):
		if spell(old.Type) != spell(today.Type) {
			c.changedType(at, old.Type, today.Type, "which has another JSON form")
		}
	case c.isFirstVisit(old, today, ""):
		at, _ = c.enter(at, today.Type)
		c.fitMessageFields(at, old.Type, today.Type)
	}
}

func (c *comparison) fitMessageFields(at site, old, today types.Type) {
	before, after := messageFields(old), messageFields(today)
	oneofs := map[string]messageField{} // the first stored field that went to each of today's oneofs
	for _, stored := range before {
		at := at.member(old, stored.name, types.NewField(stored.Pos(), nil, stored.name, nil, false))
		field, ok := messageFieldFor(after, stored.name)
		if !ok {
			if !slices.Contains(c.today.reservedIn(today), stored.name) {
				c.misfit(at, "is gone from the message, which is stored by the names of its fields",
					fmt.Sprintf("give the field that replaces it [json_name = %q], or give it up with reserved %[1]q", stored.name))
			} else {
				c.hasDroppedField = true
			}
			continue
		}
		at = c.declaredBy(at, field.Var)
		rival, isShared := oneofs[field.oneof]
		wasRenamed := field.name == stored.name &&
			slices.ContainsFunc(after, func(f messageField) bool { return f.number == stored.number && f.name != stored.name })
		switch {
		case field.name != stored.name && slices.ContainsFunc(before, func(f messageField) bool { return f.name == field.name }):
			c.misfit(at, fmt.Sprintf("would fill the field %s, which also takes its own stored values", field.name),
				fmt.Sprintf("keep a field for each, or give one up with reserved %q", stored.name))
		case wasRenamed:
			c.misfit(at, fmt.Sprintf("was field %s and is now field %s, which would get its stored values", stored.number, field.number), "give each field its name back")
		case isShared && (stored.oneof == "" || stored.oneof != rival.oneof):
			c.misfit(at, fmt.Sprintf("is now in a oneof with %s, and stored values may have both", rival.name), "take it out of the oneof")
		default:
			c.fitMessageValue(at, stored.Type(), field.Type())
		}
		if field.oneof != "" && !isShared {
			oneofs[field.oneof] = stored
		}
	}
	c.checkReusedNames(at, old, before, after)
}

// messageFieldFor returns the field that takes a stored name: the one that has it, or else the one whose json_name it is.
func messageFieldFor(fields []messageField, name string) (messageField, bool) {
	if field, ok := lists.Find(fields, func(f messageField) bool { return f.name == name }); ok {
		return field, true
	}
	return lists.Find(fields, func(f messageField) bool { return f.jsonName == name })
}

// checkReusedNames reports a new field whose name stored values may have in another meaning.
func (c *comparison) checkReusedNames(at site, old types.Type, before, after []messageField) {
	reserved := c.old.reservedIn(old)
	for _, field := range after {
		if slices.ContainsFunc(before, func(f messageField) bool { return f.name == field.name }) {
			continue
		}
		isFormerName := slices.ContainsFunc(slices.Concat(before, after), func(f messageField) bool {
			return f.jsonName == field.name && f.number != field.number
		})
		if isFormerName || slices.Contains(reserved, field.name) {
			at := at.member(old, field.name, types.NewField(field.Pos(), nil, field.name, nil, false))
			c.misfit(c.declaredBy(at, field.Var), "has a name that was given up, so older values would now fill the wrong field", "choose another name")
		}
	}
}

// fitMessageValue compares the types of a message's field.
func (c *comparison) fitMessageValue(at site, oldType, todayType types.Type) {
	old, today := jsonform.FormOf(oldType, true), jsonform.FormOf(todayType, true)
	switch written, read := structureOf(old.Type), structureOf(today.Type); {
	case dataloss.IsProtobufMessage(old.Type) || dataloss.IsProtobufMessage(today.Type):
		c.fitMessages(at, old, today)
	case isEnum(old.Type) && isEnum(today.Type):
		present := c.today.enumValues(today.Type)
		for _, name := range c.old.enumValues(old.Type) {
			if !slices.Contains(present, name) {
				c.misfit(at, "can no longer be "+name+", and an enum is stored by the names of its values", "restore the value, as an alias if it was renamed")
			}
		}
	case isEnum(old.Type) || isEnum(today.Type):
		c.changedType(at, old.Type, today.Type, "and an enum is stored by the names of its values")
	case written == read && (written == list || written == dictionary):
		if written == dictionary {
			c.fitKeys(at, old.Type.Underlying().(*types.Map).Key(), today.Type.Underlying().(*types.Map).Key())
		}
		c.fitMessageValue(at.element(), elementOf(old).Type, elementOf(today).Type)
	default:
		c.fit(at, old, today)
	}
}

// enumValues returns the names of an enum's values, which are the keys of its generated map Enum_value.
func (p *program) enumValues(enum types.Type) []string {
	obj := types.Unalias(enum).(*types.Named).Obj()
	var names []string
	for _, file := range p.sourceOf(obj).files {
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				return false
			case *ast.ValueSpec:
				return n.Names[0].Name == obj.Name()+"_value"
			case *ast.KeyValueExpr:
				if name, err := strconv.Unquote(types.ExprString(n.Key)); err == nil {
					names = append(names, name)
				}
			}
			return true
		})
	}
	return names
}
