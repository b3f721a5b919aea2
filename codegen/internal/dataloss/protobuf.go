package dataloss

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/sagagen/saga/codegen/internal/gotype"
	"github.com/sagagen/saga/codegen/internal/jsonform"
)

// IsProtobufMessage reports whether t is a protobuf message or a pointer to one. A struct that embeds a message is not.
func IsProtobufMessage(t types.Type) bool {
	obj, index, _ := types.LookupFieldOrMethod(t, true, nil, "ProtoReflect")
	_, isMethod := obj.(*types.Func)
	_, isStruct := gotype.Pointee(t).Underlying().(*types.Struct)
	return isMethod && isStruct && len(index) == 1
}

// UsesProtoJSON reports whether t is the struct of a message that is stored with protojson when it is a whole value. One
// with JSON methods of its own, such as structpb.Struct, is stored by those.
func UsesProtoJSON(t types.Type) bool {
	if _, isStruct := t.Underlying().(*types.Struct); !isStruct || !IsProtobufMessage(t) {
		return false
	}
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, "ProtoReflect")
	if obj.(*types.Func).Signature().Results().String() != "(google.golang.org/protobuf/reflect/protoreflect.Message)" {
		return false
	}
	form := jsonform.FormOf(types.NewPointer(t), true)
	return form.Encoder == nil && form.Decoder == nil
}

// isProtobufBookkeeping reports whether a field is one of those that protoc-gen-go adds to every message.
func isProtobufBookkeeping(t types.Type, field *types.Var) bool {
	obj, _, _ := types.LookupFieldOrMethod(t, true, nil, "ProtoReflect")
	return obj != nil && slices.Contains([]string{"state", "sizeCache", "unknownFields"}, field.Name())
}

// needsProtoJSON refuses a struct that has, or embeds, fields of a message that only protojson can store. It returns
// whether it did.
func (w *walk) needsProtoJSON(t types.Type, object jsonform.Object, at place) bool {
	problem, isEmbedded := protoJSONOnly(t), false
	for _, f := range object.Embedded {
		if inner := protoJSONOnly(gotype.Pointee(f.Var.Type())); problem == "" && inner != "" {
			problem, isEmbedded = "embeds "+w.show(f.Var.Type())+", a message that "+inner, true
		}
	}
	if problem == "" {
		return false
	}
	var remedy string
	switch {
	case at.path != "" || isEmbedded:
		remedy = "pass a pointer to the message by itself, or to a message that holds everything"
	case at.depth == 1 && UsesProtoJSON(t): // the generator accepts this, so it is a checkpoint or the like
		remedy = "use it as one of those too, and the generated file will register it for every use"
	default:
		remedy = "use a pointer to the message, and for an event an alias of one, as in type Paid = *pb.Paid"
	}
	w.refuse(at, t, problem+", so it can be stored only as a whole parameter, result or event; "+remedy)
	return true
}

// protoJSONOnly says why encoding/json cannot store the fields of a struct that protoc-gen-go has written, or returns "".
func protoJSONOnly(t types.Type) string {
	s, ok := t.Underlying().(*types.Struct)
	for i := 0; ok && i < s.NumFields(); i++ {
		if strings.HasPrefix(s.Field(i).Name(), "xxx_hidden_") {
			return "uses protobuf's opaque API"
		}
		if oneof := reflect.StructTag(s.Tag(i)).Get("protobuf_oneof"); oneof != "" {
			return "has the oneof " + oneof
		}
	}
	return ""
}
