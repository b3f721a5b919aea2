package breaking

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/jsonform"
	"github.com/sagagen/saga/codegen/internal/scan"
)

// fitCustom is for a pair of types of which one decides for itself what its JSON is. The source of its methods is not
// interpreted, so a type that is still the same one is trusted to read what it wrote.
func (c *comparison) fitCustom(at site, old, today jsonform.Form) {
	written, read := structureOf(old.Type), structureOf(today.Type)
	isSame := c.isSameType(old.Type, today.Type)
	writesAlike := methodName(old.Encoder) == methodName(jsonform.FormOf(today.Type, old.Addressable).Encoder)

	// A type that both writes and reads itself may have any JSON. One that has only one of the methods must keep to the JSON
	// of its structure, since encoding/json does the other half.
	losesItsForm := old.Encoder != nil && old.Decoder != nil && today.Decoder == nil
	gainsItsForm := old.Encoder == nil && today.Encoder != nil && today.Decoder != nil
	usesText := old.Encoder.Is(jsonform.MarshalText) || today.Decoder.Is(jsonform.UnmarshalText)
	// Methods usually hand a type's fields or elements to encoding/json in the end.
	goesByParts := hasStoredParts(old.Type) && hasStoredParts(today.Type) && !usesText && !losesItsForm && !gainsItsForm

	switch {
	case goesByParts && written == object && read == object:
		c.fitStructs(at, old, today)
	case goesByParts && written == read:
		c.fitCollections(at, old, today)
	case isSame && writesAlike && today.Decoder != nil:
	case isSame && writesAlike && !losesItsForm:
		c.fit(at, jsonform.Form{Type: old.Type, Addressable: old.Addressable}, today)
	case isSame && usesText && written == str && read == str:
	case isTime(old.Type) && kindRead(today) == str:
	case isSame:
		c.misfit(at, fmt.Sprintf("is %s, which has gained or lost a marshaler and may not read what was stored", spell(today.Type)),
			"restore its methods, and add a field or a parameter with a new type")
	default:
		c.changedType(at, old.Type, today.Type, "and the source does not show that one reads what the other wrote")
	}
}

func methodName(m *jsonform.Method) string {
	if m == nil {
		return ""
	}
	return m.Func.Name()
}

// isSameType reports whether two versions of a program mean one type: it has the same name in the same package, or it has
// been renamed or moved and is otherwise as it was.
func (c *comparison) isSameType(old, today types.Type) bool {
	old, today = types.Unalias(old), types.Unalias(today)
	if old.String() == today.String() {
		return true
	}
	former, wasNamed := old.(*types.Named)
	_, stillNamed := today.(*types.Named)
	if !wasNamed || !stillNamed {
		return false
	}
	isRenamed := !c.today.declaresType(former.Obj())
	unqualified := func(*types.Package) string { return "" }
	return isRenamed && types.TypeString(old.Underlying(), unqualified) == types.TypeString(today.Underlying(), unqualified)
}

// declaresType reports whether the program has a type with the package and the name of one from another version. An alias
// does not count, and neither does a generic type, which may just have been given a renamed argument.
func (p *program) declaresType(other *types.TypeName) bool {
	listed := p.listed[other.Pkg().Path()]
	if listed == nil {
		return false
	}
	spec := scan.IndexTypes(p.parse(listed).files)[other.Name()]
	return spec != nil && !spec.Assign.IsValid() && spec.TypeParams == nil
}

func hasStoredParts(t types.Type) bool {
	if structureOf(t) == object {
		return len(jsonform.ObjectOf(t).Stored) > 0
	}
	return slices.Contains([]jsonKind{list, dictionary}, structureOf(t))
}
