package jsonform

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

const declarations = `package p
type A struct{ ID int }
type B struct{ ID int }
type Tagged struct{ Key int 'json:"ID"' }
type lower struct{ X int }
type number int
type Mid struct{ A; M int }
type Left struct{ Mid }
type Right struct{ Mid }
type Self struct{ *Self; N int }

type Both struct{}
func (Both) MarshalJSON() ([]byte, error)
func (*Both) UnmarshalJSON([]byte) error
type Twin struct{}
func (Twin) MarshalJSON() ([]byte, error)
type Mixed int
func (*Mixed) MarshalJSON() ([]byte, error)
func (Mixed) MarshalText() ([]byte, error)
func (*Mixed) UnmarshalText([]byte) error
type Word string
func (Word) MarshalText() ([]byte, error)
type Wrong struct{}
func (Wrong) MarshalJSON() []byte
type Promoted struct{ Both }
type Cancelled struct{ Both; Twin }
type Ref *Both
type Loop *Loop
`

// typeOf evaluates a type among the declarations. A single quote stands for a backquote.
func typeOf(t *testing.T, expr string) types.Type {
	t.Helper()
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "p.go", strings.ReplaceAll(declarations+"var v "+expr, "'", "`"), 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := (&types.Config{IgnoreFuncBodies: true}).Check("p", fset, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pkg.Scope().Lookup("v").Type()
}

func TestEveryFieldIsStoredOrLostForAReason(t *testing.T) {
	reasons := map[Reason]string{
		Unexported: "unexported", Skipped: "skipped", Hidden: "hidden", Outranked: "outranked", Ambiguous: "ambiguous", Repeated: "repeated",
	}
	for expr, want := range map[string]string{
		`struct{ X int 'json:"x y"'; Y int 'json:"€"'; Z int 'json:",omitempty"' }`: "X=x y, Y=Y, Z=Z",
		`struct{ X int 'json:"-"'; Y int 'json:"-,"'; z int }`:                      "Y=-, X skipped, z unexported",
		`struct{ lower; number; Word }`:                                             "lower.X=X, Word=Word, number unexported",
		`struct{ A 'json:"a"'; *B }`:                                                "A=a, B.ID=ID",
		`struct{ A; B }`:                                                            "A.ID ambiguous B.ID, B.ID ambiguous A.ID",
		`struct{ A; B; Tagged }`:                                                    "Tagged.Key=ID, A.ID outranked Tagged.Key, B.ID outranked Tagged.Key",
		`struct{ Tagged; ID int; Id int }`:                                          "ID=ID, Id=Id, Tagged.Key hidden ID",
		`struct{ Mid; A }`:                                                          "Mid.M=M, A.ID=ID, Mid.A repeated A",
		`Self`:                                                                      "N=N, Self repeated",
		`struct{ Left; Right }`: "Left.Mid.A.ID=ID, Left.Mid.M ambiguous Right.Mid.M, Right.Mid.A repeated Left.Mid.A, " +
			"Right.Mid.M ambiguous Left.Mid.M",
	} {
		object := ObjectOf(typeOf(t, expr))
		var got []string
		for _, f := range object.Stored {
			got = append(got, f.Selector()+"="+f.Name)
		}
		for _, f := range object.Lost {
			got = append(got, strings.TrimSpace(f.Selector()+" "+reasons[f.Reason]+" "+f.Rival.Selector()))
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", expr, got, want)
		}
	}
}

func TestStringOptionAppliesToScalarsAlone(t *testing.T) {
	for typ, want := range map[string]bool{"int": true, "*Word": true, "**int": false, "[]int": false, "A": false} {
		f := ObjectOf(typeOf(t, "struct{ X "+typ+` 'json:",omitzero,string"' }`)).Stored[0]
		if f.Quoted != want || !f.OmitZero || f.OmitEmpty {
			t.Errorf("%s: got %+v, want Quoted=%t and OmitZero", typ, f, want)
		}
	}
}

func TestMethodsFollowPromotionAndAddressability(t *testing.T) {
	field := func(t types.Type) Form { return FormOf(t, false) }
	element := func(t types.Type) Form { return FormOf(t, true) }
	key := func(t types.Type) Form { form, _ := FormOfKey(t); return form }
	show := func(m *Method) string {
		if m == nil {
			return "-"
		}
		return fmt.Sprint(m.Func.Name(), len(m.Via))
	}
	for _, c := range []struct {
		form       func(types.Type) Form
		expr, want string
	}{
		{field, "Both", "MarshalJSON0 UnmarshalJSON0"},
		{field, "**Both", "MarshalJSON0 UnmarshalJSON0"},
		{field, "Promoted", "MarshalJSON1 UnmarshalJSON1"},
		{field, "Cancelled", "- UnmarshalJSON1"},
		{field, "Mixed", "MarshalText0 UnmarshalText0"},
		{element, "Mixed", "MarshalJSON0 UnmarshalText0"},
		{field, "Wrong", "- -"},
		{field, "Ref", "MarshalJSON0 -"},
		{field, "Loop", "- -"},
		{field, "struct{ Both }", "MarshalJSON1 -"},
		{FormOfWhole, "struct{ Both }", "MarshalJSON1 UnmarshalJSON1"},
		{key, "Mixed", "MarshalText0 UnmarshalText0"},
		{key, "Word", "- -"},
	} {
		form := c.form(typeOf(t, c.expr))
		if got := show(form.Encoder) + " " + show(form.Decoder); got != c.want {
			t.Errorf("%s: got %s, want %s", c.expr, got, c.want)
		}
	}
}
