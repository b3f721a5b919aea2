package breaking

import (
	"strings"
	"testing"
)

const imports = `package p

import (
	"context"
	"database/sql"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

var _ = []any{sql.Open, mysql.Open}
`

const payment = `
type (
	Order   struct{ Cents int64 }
	Receipt struct{ ID string }
	Summary struct{ Total int64 }
)

type Bank interface {
	//saga:rollback=Refund
	Debit(ctx context.Context, from, to string, cents int64) (Receipt, error)
	Refund(ctx context.Context, from, to string, cents int64, r *Receipt) error
}

type Mail interface {
	//saga:step
	Notify(ctx context.Context, text string) error
}

type Desk interface {
	Withdraw(ctx context.Context, a *Approval) error
}

//saga:event
//saga:rollback=Desk.Withdraw
type Approval struct{ By string }

//saga:event
type Reminder struct{}

//saga:workflow events=Approval,Reminder
func Pay(ctx runtime.Context, bank BankSteps, mail MailSteps, o Order) (Summary, error) { panic(0) }
`

// edit returns source with each text in turn replaced by the one after it.
func edit(source string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(source, pairs[i]) {
			panic("the source has no " + pairs[i])
		}
		source = strings.ReplaceAll(source, pairs[i], pairs[i+1])
	}
	return source
}

func TestChangedDeclarations(t *testing.T) {
	const (
		params   = "from, to string, cents int64"
		rollback = "//saga:rollback=Refund"
		step     = "//saga:step"
	)
	to := func(pairs ...string) string { return edit(payment, pairs...) }
	withOption := func(option string) string { return step + " " + option + "\n" + rollback }
	aliased := to("Notify(", "Tell(", step, step+" aliases=Mail.Notify")
	// Debit hands its rollback to a new step, which has these parameters.
	handOver := func(others string) string {
		return to("Refund(ctx context.Context, "+params, "Refund(ctx context.Context, "+others,
			rollback, rollback+"\nHold(ctx context.Context, "+others+") (Receipt, error)\n"+step)
	}

	newShop(t).checkChanges(imports, []change{
		{"nothing changes", payment, payment, nil},
		{"the input changes", payment, to("Cents int64", "Amount int64"), want("Cents in the input of Pay is gone")},
		{"the input is removed", payment, to(", o Order", ""), want("the input of Pay is no longer taken")},
		{"an input is added", to(", o Order", ""), payment, nil},
		{"the output changes", payment, to("Total int64", "Total string"), want("Total in the output of Pay was int64")},
		{"a result changes", payment, to("ID string", "Ref string"), want("ID in the result of Bank.Debit is gone")},
		{"a result is removed", payment, to("(Receipt, error)", "error", ", r *Receipt", ""), nil},
		{"a result is added", payment, to("text string) error", "text string) (int, error)"), nil},
		{"an event changes", payment, to("By string", "Who string"), want("By in the event Approval is gone")},

		{"a parameter is renamed", payment, to(params, "payer, to string, cents int64"), nil},
		{"a parameter is appended", payment, to(params, params+", note string"), nil},
		{"a parameter is narrowed", payment, to(params, "from, to string, cents int32"), want("the parameter cents of Bank.Debit was int64")},
		{"a parameter is dropped", payment, to(params, "from string, cents int64"), want("add dropped=to")},
		{"a dropped parameter is declared", payment, to(params, "from string, cents int64", rollback, withOption("dropped=to")), nil},
		{"parameters are swapped", payment, to(params, "to, from string, cents int64"), want("moved=")},
		{"moved parameters are declared", payment, to(params, "cents int64, to, from string", rollback, withOption("moved=from,cents")), nil},
		{"moved is removed", to(rollback, withOption("moved=from,to")), payment, nil},
		{"a parameter is unnamed", payment, to("(ctx context.Context, text string)", "(context.Context, string)"), nil},

		{"a step is renamed", payment, to("Notify(", "Tell("), want("the step Mail.Notify is gone, and unfinished instances may have called it; restore it, or give its successor aliases=Mail.Notify [Mail.Notify]")},
		{"a step keeps its name", payment, to("Notify(", "Tell(", step, step+" name=Mail.Notify"), nil},
		{"a step has an alias", payment, aliased, nil},
		{"an aliased step changes", payment, edit(aliased, "text string", "text int"), want("the parameter text of Mail.Notify")},
		{"an alias is removed", aliased, to("Notify(", "Tell("), nil},
		{"an alias is used again", aliased, to("Notify(", "Tell(ctx context.Context, text string) error\n"+step+"\nNotify("), want("Mail.Notify was an alias of the step Mail.Tell")},
		{"name is removed", to(step, step+" name=notify"), payment, want("26:2: the step notify is gone")},
		{"a service is renamed", payment, to("Bank", "Ledger"), want("the rollback Bank.Refund is gone", "the step Bank.Debit is gone")},
		{"a rollback is renamed", payment, to("Refund", "Repay"), want("the rollback Bank.Refund is gone, and unfinished instances may need it to undo Bank.Debit")},
		{"a rollback has an alias", payment, to("Refund", "Repay", "=Repay", "=Repay aliases=Bank.Refund"), nil},
		{"a rollback becomes only a step", payment, to(rollback, step, "\tRefund(", step+"\nRefund("), want("the rollback Bank.Refund is gone")},
		{"a rollback goes to a step like its own", payment, handOver(params), nil},
		{"a rollback goes to another step", payment, handOver("sku, store string, count int64"), want("now undoes Bank.Hold(sku, store, count), but unfinished instances would give it what Bank.Debit(from, to, cents) stored")},
		{"a rollback goes to a step with another order", payment, handOver("to, from string, cents int64"), want("the parameters of the rollback Bank.Refund")},
		{"a dependency is removed", payment, to("bank BankSteps, ", ""), want("the workflow Pay no longer takes BankSteps")},
		{"a dependency is kept", payment, to("bank BankSteps", "_ BankSteps"), nil},

		{"an event is renamed", payment, to("Reminder", "Nudge"), want("the event Reminder is gone")},
		{"an event keeps its name", payment, to("Reminder", "Nudge", "event\ntype Nudge", "event name=Reminder\ntype Nudge"), nil},
		{"an event is no longer listed", payment, to(",Reminder", ""), want("the workflow Pay no longer lists the event Reminder")},
		{"an event loses its rollback", payment, to("//saga:rollback=Desk.Withdraw\n", ""), want("the rollback Desk.Withdraw is gone")},
		{"a workflow is renamed", payment, to("func Pay", "func Settle"), want("(at HEAD) the workflow Pay is gone")},
		{"a workflow keeps its name", payment, to("func Pay", "func Settle", "events=", "name=Pay events="), nil},
		{"a workflow has an alias", payment, to("func Pay", "func Settle", "events=", "aliases=Pay events="), nil},
		{"a workflow gets another name", payment, to("events=", "name=pay events="), want(": the workflow Pay is gone")},
	})
}
