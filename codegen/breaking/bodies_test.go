package breaking

import "testing"

const bodiesSource = `
type (
	Progress struct{ Row int }
	Entry    struct{ ID int64 }
	Token    struct{ Value string }
)

type Books interface {
	//saga:rollback=Unpost
	Post(ctx context.Context) error
	Unpost(ctx context.Context) error
}

type ledger struct {
	db       *sql.DB
	progress Progress
}

func (l *ledger) Post(ctx context.Context) error {
	var resumed Progress
	runtime.LastCheckpoint(ctx, &resumed)
	l.save(ctx)
	_, err := mysql.Once(ctx, l.db, func(*sql.Tx) (e Entry, err error) { return e, nil })
	return err
}

func (l *ledger) save(ctx context.Context) { runtime.Checkpoint(ctx, l.progress) }

func (l *ledger) Unpost(ctx context.Context) error {
	return mysql.Undo(ctx, l.db, func(*sql.Tx, Entry) error { return nil })
}

//saga:workflow
func Close(ctx runtime.Context, books BooksSteps) error {
	if err := books.Post(ctx); err != nil {
		runtime.SideEffect(ctx, func() int64 { return 0 })
	}
	runtime.SideEffect(ctx, newToken)
	return nil
}

func newToken() (t Token) { return t }
`

func TestChangedValuesInBodies(t *testing.T) {
	to := func(pairs ...string) string { return edit(bodiesSource, pairs...) }
	partial := to("var resumed Progress", "var resumed struct{}")
	newShop(t).checkChanges(imports, []change{
		{"nothing changes", bodiesSource, bodiesSource, nil},
		{"a checkpoint loses a field", bodiesSource, to("Row int", "Line int"), want("Row in the checkpoint of the step Books.Post is gone")},
		{"a checkpoint has another type", bodiesSource, to("resumed Progress", "resumed int"), want("the checkpoint of the step Books.Post was p.Progress and is now int")},
		{"another implementation takes over", bodiesSource, to("ledger", "journal", "Row int", "Line int"), want("[Progress.Row]")},
		{"a checkpoint's type is renamed", bodiesSource, to("Progress", "Cursor"), nil},
		{"a checkpoint is no longer read", bodiesSource, to("runtime.LastCheckpoint(ctx, &resumed)", "_ = resumed"), nil},
		{"a checkpoint was never read whole", partial, partial, nil},
		{"a side effect loses a field", bodiesSource, to("Value string", "Text string"), want("Value in a side effect of the workflow Close is gone")},
		{"a side effect has another type", bodiesSource, to("int64 { return 0 }", `string { return "" }`), want("was int64 and is now string")},
		{"a side effect takes the type of another", bodiesSource, to("func() int64 { return 0 }", "newToken"), want("was int64 and is now p.Token")},
		{"a side effect is added", bodiesSource, to("\tif err := books", "runtime.SideEffect(ctx, func() bool { return true })\nif err := books"), nil},
		{"the result of Once loses a field", bodiesSource, to("ID int64", "Key int64"), want("ID in the result of Once of the step Books.Post is gone")},
		{"Undo takes another type", bodiesSource, to("Tx, Entry)", "Tx, string)"), want("was p.Entry and is now string")},
	})
}

func TestHandlersInAnotherPackageAreFollowed(t *testing.T) {
	r := newShop(t)
	const progress = `package progress

import (
	"context"

	"github.com/sagagen/saga/runtime"
)

func Resume(ctx context.Context) {
	var row int64
	runtime.LastCheckpoint(ctx, &row)
	runtime.Checkpoint(ctx, row)
}
`
	r.commit(files{"bank/bank.go": bank, "progress/progress.go": progress, "ledger/ledger.go": `package ledger

import (
	"context"

	"example.com/shop/bank"
	"example.com/shop/progress"
)

type Ledger struct{}

func (Ledger) Debit(ctx context.Context, _ bank.Payment) error { progress.Resume(ctx); return nil }
`})
	r.write(files{"progress/progress.go": edit(progress, "int64", "string")})
	expect(t, r.findings("bank"), "progress.go:11:2: the checkpoint of the step Bank.Debit was int64 and is now string")
}
