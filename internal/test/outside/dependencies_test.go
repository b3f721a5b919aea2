package outside

import (
	"slices"
	"strings"
	"testing"
)

// The modules that a program links are those of the packages that it imports, directly or not.
func TestProgramsLinkOnlyWhatTheirStoreNeeds(t *testing.T) {
	for name, c := range map[string]struct{ imports, want []string }{
		"the runtime needs only the standard library": {
			imports: []string{"./runtime", "./runtime/gen", "./runtime/codec"},
			want:    []string{sagaModule},
		},
		"MySQL adds sqlx and the driver": {
			imports: []string{"./runtime", "./runtime/gen", "./store/mysql"},
			want:    []string{"filippo.io/edwards25519", "github.com/go-sql-driver/mysql", "github.com/jmoiron/sqlx", sagaModule},
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := checkout(t).run(t, "go", append([]string{"list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}"}, c.imports...)...)
			if got := slices.Compact(slices.Sorted(strings.FieldsSeq(out))); !slices.Equal(got, c.want) {
				t.Errorf("a program that imports %v links %v, want %v", c.imports, got, c.want)
			}
		})
	}
}
