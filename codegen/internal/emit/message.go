package emit

import (
	"go/types"

	"github.com/dave/jennifer/jen"
)

var (
	protoPackage         = types.NewPackage("google.golang.org/protobuf/proto", "proto")
	protojsonPackage     = types.NewPackage("google.golang.org/protobuf/encoding/protojson", "protojson")
	protoregistryPackage = types.NewPackage("google.golang.org/protobuf/reflect/protoregistry", "protoregistry")
)

// mentionMessages names the imports that the registration of messages needs. The user's own packages are named first,
// since one of them is often called proto.
func (s *fileScope) mentionMessages(messages []types.Type) {
	if len(messages) == 0 {
		return
	}
	for _, message := range messages {
		s.mention(message)
	}
	for _, p := range []*types.Package{protoPackage, protojsonPackage, protoregistryPackage} {
		s.nameImport(p)
	}
}

// registerMessages hands the runtime the package's protobuf messages, and the functions that store them.
func (e *emitter) registerMessages() {
	if len(e.pkg.Messages) == 0 {
		return
	}
	protojson := func(name string) *jen.Statement { return e.names.qualify(protojsonPackage, name) }
	option := func(name string) jen.Code { return jen.Id(name).Op(":").True() }

	var f fields
	f.add("Marshal", protojson("MarshalOptions").Values(option("UseProtoNames"), option("AllowPartial")).Dot("Marshal"))
	f.add("Unmarshal", protojson("UnmarshalOptions").Values(option("AllowPartial")).Dot("Unmarshal"))
	f.add("Clone", e.names.qualify(protoPackage, "Clone"))
	f.add("Find", jen.Func().Params(jen.Id("url").String()).Params(e.names.emptyInterface(), jen.Error()).Block(
		jen.Return(e.names.qualify(protoregistryPackage, "GlobalTypes").Dot("FindMessageByURL").Call(jen.Id("url"))),
	))

	var messages []jen.Code
	for _, message := range e.pkg.Messages {
		spelled := e.typ(message)
		if _, needsParens := message.(*types.Pointer); needsParens {
			spelled = jen.Parens(spelled)
		}
		messages = append(messages, spelled.Call(jen.Nil()))
	}
	library := e.gen("Protobuf").Types(e.names.qualify(protoPackage, "Message")).Add(lines("{", "}", f...))
	e.declare(comment(
		"These protobuf messages are stored with protojson wherever one is a whole value.",
	).Var().Id("_").Op("=").Add(library).Dot("Register").Add(lines("(", ")", messages...)))
}
