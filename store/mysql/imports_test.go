package mysql_test

import (
	osexec "os/exec"
	"slices"
	"strings"
	"testing"
)

func TestLinksOnlySqlxAndTheDriver(t *testing.T) {
	t.Parallel()
	out, err := osexec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	must(t, err)
	got := slices.Compact(slices.Sorted(strings.FieldsSeq(string(out))))
	want := []string{"filippo.io/edwards25519", "github.com/go-sql-driver/mysql", "github.com/jmoiron/sqlx", "github.com/sagagen/saga"}
	if !slices.Equal(got, want) {
		t.Errorf("the package links %v, want %v", got, want)
	}
}
