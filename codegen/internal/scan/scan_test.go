package scan

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"

	"github.com/sagagen/saga/codegen/internal/diag"
)

func TestFilesNeedsOnlySyntax(t *testing.T) {
	errs := &diag.List{Fset: token.NewFileSet()}
	file, err := parser.ParseFile(errs.Fset, "bank.go", `package bank

type Bank struct{}

//saga:step retries=2
//saga:rollback=Refund
func (*Bank) Debit(Undefined)

//saga:event
type Approval Undefined

//saga:workflow events=Approval prefix=Move
func Transfer(Undefined)
`, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}

	pkg := Files([]*ast.File{file}, errs)
	if found := errs.Sorted(); len(found) > 0 {
		t.Fatal(found)
	}
	if step := pkg.Services[0].Steps[0]; step.Name != "Bank.Debit" || step.Policy.Retries != 2 || step.Rollback.Name != "Bank.Refund" {
		t.Errorf("the step is %+v", step)
	}
	if w := pkg.Workflows[0]; w.Name != "Transfer" || w.Prefix.Register() != "RegisterMove" || pkg.Event(w.Directive.Events[0]) == nil {
		t.Errorf("the workflow is %+v", w)
	}
}
