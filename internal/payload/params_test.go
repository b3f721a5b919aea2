package payload

import (
	"strings"
	"testing"

	"github.com/sagagen/saga/internal/shape"
)

func TestEachParameterGetsItsOwnValueOrNoneGetsAny(t *testing.T) {
	// Each stored parameter's value is its name in capitals, unless the name ends in 0. A dash is a missing name or value.
	list := func(names string) []string {
		fields := strings.Fields(names)
		for i := range fields {
			fields[i] = strings.Trim(fields[i], "-")
		}
		return fields
	}
	for name, c := range map[string]struct{ stored, writerDropped, present, dropped, moved, want, says string }{
		"unchanged":                      {stored: "a b", present: "a b", want: "A B"},
		"renamed in place":               {stored: "a b", present: "x y", want: "A B"},
		"appended":                       {stored: "a", present: "a b", want: "A -"},
		"appended by a newer build":      {stored: "a b0", present: "a", want: "A"},
		"and used by it":                 {stored: "a b", present: "a", says: "dropped=b"},
		"the only one is dropped":        {stored: "a", present: "", says: "dropped=a"},
		"the first is dropped":           {stored: "a b", present: "b", says: "dropped=a"},
		"a zero one is dropped":          {stored: "a0 b", present: "b", says: "dropped=a0"},
		"dropped and renamed":            {stored: "a b0", present: "x", says: "dropped=b0"},
		"a drop is declared":             {stored: "a b c", present: "b c", dropped: "a", want: "B C"},
		"and another is renamed":         {stored: "a b", present: "x", dropped: "a", want: "B"},
		"and a new one has its place":    {stored: "a b", present: "x b", dropped: "a", want: "- B"},
		"and two could be meant":         {stored: "a b", present: "x y", dropped: "a", says: "not clear"},
		"swapped":                        {stored: "a b", present: "b a", says: "moved=a"},
		"half of a swap is declared":     {stored: "a b", present: "b a", moved: "a", says: "moved=b"},
		"a swap is declared":             {stored: "a b", present: "b a", moved: "a b", want: "B A"},
		"stored after the swap":          {stored: "b a", present: "b a", moved: "a b", want: "B A"},
		"inserted":                       {stored: "a b", present: "a x b", says: "moved=b"},
		"an insertion is declared":       {stored: "a b", present: "a x b", moved: "b", want: "A - B"},
		"a name takes another's place":   {stored: "a b", present: "b x", says: "dropped=a"},
		"a newer build has replaced one": {stored: "a x", writerDropped: "b", present: "a b", says: "stored parameter x"},
		"that build reads its own":       {stored: "a x", writerDropped: "b", present: "a x", dropped: "b", want: "A X"},
		"renamed beside a new one":       {stored: "a b", present: "a x y", says: "not clear"},
		"the names are gone":             {stored: "a b", present: "- -", want: "A B"},
	} {
		t.Run(name, func(t *testing.T) {
			var values []any
			for _, name := range list(c.stored) {
				if strings.HasSuffix(name, "0") {
					name = ""
				}
				values = append(values, strings.ToUpper(name))
			}
			stored, err := EncodeParams(shape.Params{Names: list(c.stored), Dropped: list(c.writerDropped)}, values)
			if err != nil {
				t.Fatal(err)
			}
			present := shape.Params{Names: list(c.present), Dropped: list(c.dropped), Moved: list(c.moved)}
			got, ptrs := make([]string, len(present.Names)), make([]any, len(present.Names))
			for i := range ptrs {
				ptrs[i] = &got[i]
			}
			err = DecodeParams(stored, present, ptrs, nil)
			if c.says != "" && (err == nil || !strings.Contains(err.Error(), c.says)) {
				t.Errorf("got %q, %v; want an error with %q", got, err, c.says)
			}
			if c.says == "" && (err != nil || strings.Join(got, ",") != strings.Join(list(c.want), ",")) {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestAnotherStepsParameterIsNotTakenForARenamedOne(t *testing.T) {
	stored, err := EncodeParams(shape.Params{Names: []string{"account"}}, []any{"ann"})
	if err != nil {
		t.Fatal(err)
	}
	for name, fits := range map[string]bool{"account": true, "sku": false} {
		err := DecodeParams(stored, shape.Params{Names: []string{name}, OfAnotherStep: true}, []any{new(string)}, nil)
		if (err == nil) != fits {
			t.Errorf("for the parameter %s: %v", name, err)
		}
	}
}

func TestAMisfitInAParameterHasItsNameInThePath(t *testing.T) {
	stored, err := EncodeParams(shape.Params{Names: []string{"note", "payment"}}, []any{of[*int]{new(0)}, cents{5}})
	if err != nil {
		t.Fatal(err)
	}
	err = DecodeParams(stored, shape.Params{Names: []string{"note", "p"}}, []any{new(of[*int]), new(amount)}, nil)
	if err == nil || !strings.Contains(err.Error(), `"p.Cents"`) {
		t.Errorf("got %v", err)
	}
}

func TestParametersWithNoStampGoByPositionUnlessAChangeIsDeclared(t *testing.T) {
	stored := Value{JSON: []byte(`["eu","alice"]`)}
	var (
		account string
		warning error
	)
	present := shape.Params{Names: []string{"account"}}
	if err := DecodeParams(stored, present, []any{&account}, func(err error) { warning = err }); err != nil || account != "eu" || warning == nil {
		t.Errorf("got %q, %v, and the warning %v", account, err, warning)
	}
	present.Dropped = []string{"region"}
	if err := DecodeParams(stored, present, []any{&account}, nil); err == nil || !strings.Contains(err.Error(), "without their names") {
		t.Errorf("got %v", err)
	}
}
