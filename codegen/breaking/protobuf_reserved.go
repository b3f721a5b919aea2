package breaking

import (
	"encoding/binary"
	"go/ast"
	"go/token"
	"go/types"
	"strconv"
	"strings"
)

// A message's reserved names are in no struct tag. They are only in the descriptor of its .proto file, which generated code
// holds in protobuf's wire format. These are the numbers of the fields of descriptor.proto that lead to them.
const (
	fileMessages   = 4
	nestedMessages = 3
	reservedNames  = 10
)

// reservedIn returns the names that a message reserves. If the generated code is not as protoc-gen-go writes it, there are
// none, so that a removed field is reported.
func (p *program) reservedIn(message types.Type) []string {
	obj := types.Unalias(message).(*types.Named).Obj()
	for _, file := range p.sourceOf(obj).files {
		prefix, index, ok := messageIndex(file, obj.Name())
		if !ok {
			continue
		}
		if messages := flattenMessages(wireValues(literalBytes(file, prefix+"_rawDesc"), fileMessages)); index < len(messages) {
			return wireValues(messages[index], reservedNames)
		}
	}
	return nil
}

// messageIndex finds the expression file_shop_proto_msgTypes[3] in a message's method ProtoReflect. It returns the prefix
// of the file's variables, and the index.
func messageIndex(file *ast.File, message string) (prefix string, index int, found bool) {
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GenDecl:
			return false
		case *ast.FuncDecl:
			return n.Name.Name == "ProtoReflect" && n.Recv.NumFields() == 1 && types.ExprString(n.Recv.List[0].Type) == "*"+message
		case *ast.IndexExpr:
			stem, isTable := strings.CutSuffix(types.ExprString(n.X), "_msgTypes")
			if i, err := strconv.ParseUint(types.ExprString(n.Index), 10, 31); isTable && err == nil {
				prefix, index, found = stem, int(i), true
			}
		}
		return true
	})
	return prefix, index, found
}

// flattenMessages puts the descriptors of messages in the order of that index: these first, and then what each one nests.
func flattenMessages(messages []string) []string {
	all := messages
	for _, message := range messages {
		all = append(all, flattenMessages(wireValues(message, nestedMessages))...)
	}
	return all
}

// literalBytes returns the value of a declaration that is a sum of strings or, in older generated code, a list of bytes.
func literalBytes(file *ast.File, name string) string {
	var value []byte
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl, *ast.ImportSpec, *ast.TypeSpec:
			return false
		case *ast.ValueSpec:
			return n.Names[0].Name == name
		case *ast.BasicLit:
			if n.Kind == token.STRING {
				text, _ := strconv.Unquote(n.Value) // the parser has checked it
				value = append(value, text...)
			} else if b, err := strconv.ParseUint(n.Value, 0, 8); err == nil {
				value = append(value, byte(b))
			}
		}
		return true
	})
	return string(value)
}

// wireValues returns the strings or the messages that a descriptor has under a field number. The parts of a descriptor that
// are read here have only those and integers, so anything else ends the search.
func wireValues(descriptor string, number uint64) []string {
	const integer, lengthDelimited = 0, 2
	var values []string
	for rest := []byte(descriptor); len(rest) > 0; {
		key, keySize := binary.Uvarint(rest)
		if keySize <= 0 {
			break
		}
		n, size := binary.Uvarint(rest[keySize:]) // the integer, or the length
		if size <= 0 {
			break
		}
		rest = rest[keySize+size:]
		if key&7 == integer {
			continue
		}
		if key&7 != lengthDelimited || n > uint64(len(rest)) {
			break
		}
		if key>>3 == number {
			values = append(values, string(rest[:n]))
		}
		rest = rest[n:]
	}
	return values
}
