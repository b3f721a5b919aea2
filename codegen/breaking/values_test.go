package breaking

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/lists"
)

// storesT is a package in which a step stores a value of the type T.
const storesT = `package p

import (
	"context"
	"encoding/json"
	"math/big"
	"net/netip"
	"time"
)

var _ = []any{json.Valid, big.NewInt, netip.ParseAddr, time.Now}

type Bank interface {
	//saga:step
	Debit(ctx context.Context, p T) error
}

`

const (
	marshalJSON   = "\nfunc (T) MarshalJSON() ([]byte, error) { return nil, nil }"
	unmarshalJSON = "\nfunc (*T) UnmarshalJSON([]byte) error { return nil }"
	textMethods   = "\nfunc (T) MarshalText() ([]byte, error) { return nil, nil }\nfunc (*T) UnmarshalText([]byte) error { return nil }"
)

func TestChangedTypes(t *testing.T) {
	var changes []change
	for i, c := range []struct{ before, after, want string }{
		{"int32", "int64", ""},
		{"uint32", "int64", ""},
		{"int32", "float64", ""},
		{"float32", "float64", ""},
		{"int", "int64", ""},
		{"int64", "time.Duration", ""},
		{"uint64", "json.Number", ""},
		{"int64", "*int64", ""},
		{"*string", "string", ""},
		{"[2]int", "[3]int", ""},
		{"[2]int", "[]int", ""},
		{"map[int]bool", "map[string]bool", ""},
		{"map[netip.Addr]bool", "map[string]bool", ""},
		{"map[netip.Addr]int32", "map[netip.Addr]int64", ""},
		{"struct{ A, B int }", "map[string]int64", ""},
		{"struct{ A int }", "any", ""},
		{"[]int", "json.RawMessage", ""},
		{"time.Time", "*time.Time", ""},
		{"time.Time", "string", ""},
		{"netip.Addr", "string", ""},
		{"*big.Int", "*big.Int", ""},

		{"int64", "int32", "was int64 and is now int32, which cannot hold every stored number exactly; restore its type"},
		{"int64", "uint64", "cannot hold"},
		{"uint64", "int64", "cannot hold"},
		{"int64", "float64", "cannot hold"},
		{"float64", "float32", "cannot hold"},
		{"float32", "int64", "cannot hold"},
		{"json.Number", "float64", "cannot hold"},
		{"int", "string", "a number cannot be read as a string"},
		{"bool", "int", "a boolean cannot be read as a number"},
		{"string", "[]byte", "a string cannot be read as bytes in base64"},
		{"[]byte", "string", "bytes in base64 cannot be read as a string"},
		{"[]byte", "[4]byte", "bytes in base64 cannot be read as a list"},
		{"string", "[]string", "a string cannot be read as a list"},
		{"[3]int", "[2]int", "holds only 2 elements"},
		{"[]int", "[8]int", "holds only 8 elements"},
		{"[][]int64", "[][]int8", "V[i][i] in"},
		{"map[string]int", "map[int]int", "V[key] in"},
		{"map[int64]int", "map[int8]int", "V[key] in"},
		{"map[string]int", "map[string]bool", "V[i] in"},
		{"map[string]int", "struct{ A int }", "would lose the keys that are not its fields"},
		{"struct{ A string }", "map[string]int", "V.A in"},
		{"struct{ A int }", "map[int]int", "whose keys cannot be the names of fields"},
		{"any", "string", "cannot take every value"},
		{"json.RawMessage", "struct{ A int }", "cannot take every value"},
		{"string", "time.Time", "does not show that one reads what the other wrote"},
		{"time.Time", "int64", "does not show"},
		{"string", "netip.Addr", "does not show"},
		{"*big.Int", "int64", "does not show"},
	} {
		changes = append(changes, change{
			name:   fmt.Sprintf("case %d", i),
			before: "type T struct{ V " + c.before + " }",
			after:  "type T struct{ V " + c.after + " }",
			want:   lists.Filter(want(c.want), func(text string) bool { return text != "" }),
		})
	}
	newShop(t).checkChanges(storesT, changes)
}

func TestChangedStructs(t *testing.T) {
	const amount = "type T struct{ Amount int }"
	newShop(t).checkChanges(storesT, []change{
		{"a field is added", amount, "type T struct{ Note string; Amount int }", nil},
		{"a type is renamed", "type T = A\ntype A struct{ N int }", "type T = B\ntype B struct{ N int }", nil},
		{"a field is renamed", amount, "type T struct{ Gross int }", want(
			"p.go:18:6: Amount in the parameter p of Bank.Debit is gone, so its stored values would be lost; " +
				"tag the field that replaces it `saga:\"was=Amount\"`, or give it up with the field _ struct{} `saga:\"dropped=Amount\"` [T.Amount]")},
		{"a renaming is declared", amount, `type T struct{ Gross int ~saga:"was=Cents,Amount"~ }`, nil},
		{"a declared renaming narrows", amount, `type T struct{ Gross int8 ~saga:"was=Amount"~ }`, want("cannot hold")},
		{"a drop is declared", "type T struct{ A, B int }", `type T struct{ A int; _ struct{} ~saga:"dropped=B"~ }`, nil},
		{"the JSON name stays", amount, `type T struct{ Gross int ~json:"Amount"~ }`, nil},
		{"only case changes", amount, `type T struct{ Amount int ~json:"amount,omitempty"~ }`, nil},
		{"only the tag changes", amount, `type T struct{ Amount int ~json:"cents"~ }`, want("18:16: Amount in the parameter p of Bank.Debit now has the JSON name cents")},
		{"a field is no longer stored", "type T struct{ A, B int }", `type T struct{ A int; B int ~json:"-"~ }`, want("B in the parameter p of Bank.Debit is gone")},
		{"an unstored field goes", `type T struct{ A int; b int; C int ~json:"-"~ }`, "type T struct{ A int }", nil},
		{
			"two tags are swapped",
			`type T struct{ From string ~json:"from"~; To string ~json:"to"~ }`, `type T struct{ From string ~json:"to"~; To string ~json:"from"~ }`,
			want("stored from the field To, and would now fill the field From", "stored from the field From, and would now fill the field To"),
		},
		{"two fields change places", "type T struct{ From, To string }", "type T struct{ To, From string }", nil},
		{"two fields are merged", "type T struct{ A, B int }", `type T struct{ A int ~saga:"was=B"~ }`, want("also takes the stored A")},
		{"two spellings become one", "type T struct{ ID, Id int }", "type T struct{ ID int }", want("[T.Id]")},
		{"string is added", amount, `type T struct{ Amount int ~json:",string"~ }`, want("has gained the JSON option string")},
		{"string is removed", `type T struct{ Amount int ~json:",string"~ }`, amount, want("has lost the JSON option string")},
		{"fields are embedded", "type T struct{ A, B int }", "type T struct{ *E; B int }\ntype E struct{ A int }", nil},
		{"an embedded struct is named", "type T struct{ E }\ntype E struct{ A int }", "type T struct{ E E }\ntype E struct{ A int }", want("[T.A]")},
		{
			"a deep field is renamed",
			"type T struct{ Lines []map[string]*L }\ntype L struct{ Cents int }", "type T struct{ Lines []map[string]*L }\ntype L struct{ Price int }",
			want("19:6: Lines[i][i].Cents in the parameter p of Bank.Debit is gone"),
		},
		{"a shared type is reported once", "type T struct{ A, B L }\ntype L struct{ N int }", "type T struct{ A, B L }\ntype L struct{ M int }", want("[L.N]")},
		{"each use of a named number is reported", "type T struct{ A, B C }\ntype C int64", "type T struct{ A, B C }\ntype C int8", want("was p.C (int64) and is now p.C (int8)", "[T.B]")},
		{"a type argument changes", "type T = P[int]\ntype P[E any] struct{ V []E }", "type T = P[string]\ntype P[E any] struct{ V []E }", want("[P.V]")},
		{"a recursive struct", "type T struct{ Kids []T; Next *T; N int }", "type T struct{ Kids []T; Next *T; M int }", want("[T.N]")},
		{"a recursive list", "type T []struct{ Next T }", "type T []map[string]T", nil},
		{"a type that doubles at each level", doubling("N"), doubling("M"), want("[L60.N]")},
		{"the old type was lossy", "type T struct{ A; B; F func() }\ntype A struct{ ID int }\ntype B struct{ ID int }", `type T struct{ ID int; _ struct{} ~saga:"dropped=F"~ }`, nil},

		{"was is removed", `type T struct{ Gross int ~saga:"was=Amount"~ }`, "type T struct{ Gross int }", nil},
		{"dropped is removed", `type T struct{ A int ~saga:"dropped=B"~ }`, "type T struct{ A int }", nil},
		{"a renaming is reverted", `type T struct{ Gross int ~saga:"was=Amount"~ }`, `type T struct{ Amount int ~saga:"was=Gross"~ }`, nil},
		{"a former name is used again", `type T struct{ Gross int ~saga:"was=Amount"~ }`, "type T struct{ Gross, Amount int }", want("was the former name of Gross")},

		{"MarshalJSON is added", amount, amount + marshalJSON, nil},
		{"MarshalJSON is removed", amount + marshalJSON, amount, nil},
		{"a type that decodes itself loses a field", amount + marshalJSON + unmarshalJSON, "type T struct{ Gross int }" + marshalJSON + unmarshalJSON, want("[T.Amount]")},
		{"an opaque type changes inside", "type T struct{ a int }" + marshalJSON + unmarshalJSON, "type T struct{ b string }" + marshalJSON + unmarshalJSON, nil},
		{"a struct gains a form of its own", amount, amount + marshalJSON + unmarshalJSON, want("has gained or lost a marshaler")},
		{"a struct loses a form of its own", amount + marshalJSON + unmarshalJSON, amount, want("has gained or lost a marshaler")},
		{"a struct is validated", amount, amount + unmarshalJSON, nil},
		{"a text type is renamed", "type T int" + textMethods, "type T = U\ntype U int" + strings.ReplaceAll(textMethods, "T)", "U)"), nil},
		{"a time gets another form", "type T = time.Time", "type T time.Time" + marshalJSON + unmarshalJSON, want("does not show")},
		{"a number becomes text", "type T int", "type T int" + textMethods, want("has gained or lost a marshaler")},
		{"text becomes a number", "type T int" + textMethods, "type T int", want("text cannot be read as a number")},
		{"a string is validated", "type T string", "type T string" + textMethods, nil},
	})
}

// doubling returns a type with 2⁶⁰ paths to one field.
func doubling(field string) string {
	var b strings.Builder
	b.WriteString("type T = L0\n")
	for i := range 60 {
		fmt.Fprintf(&b, "type L%d struct{ A, B *L%d }\n", i, i+1)
	}
	return b.String() + "type L60 struct{ " + field + " int }"
}
