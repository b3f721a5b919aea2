package breaking

import "testing"

func TestChangesToAPinnedWorkflow(t *testing.T) {
	const (
		option = "versions=pinned "
		body   = "(Summary, error) { panic(0) }"
		child  = "\ntype Price struct{ Net int64 }\n\n//saga:workflow versions=pinned\nfunc Quote(ctx runtime.Context, sku string) (Price, error) { panic(0) }\n"
	)
	pinned := edit(payment, "events=", option+"events=", "mail MailSteps", "mail MailSteps, quote QuoteWorkflow") + child
	unpinned := edit(pinned, option, "")
	to := func(pairs ...string) string { return edit(pinned, pairs...) }
	withBody := func(code string) string { return to(body, "(Summary, error) { "+code+"; panic(0) }") }
	queued := onQueue(pinned, "Bank", "pci")
	chooses := withBody(`mail.Notify(ctx, "", runtime.OnQueue("smtp"))`)
	const longerReceipt = "ID string; Fee int64"

	newShop(t).checkChanges(imports, []change{
		{"nothing changes", queued, queued, nil},

		// What only the run's own version reads.
		{"a step is renamed", pinned, to("Notify(", "Tell("), nil},
		{"parameters and a result change", pinned, to("from, to string, cents int64", "euros string", "ID string", "Ref int"), nil},
		{"a rollback is removed", pinned, to("//saga:rollback=Refund", "//saga:step"), nil},
		{"a dependency is removed", pinned, to("bank BankSteps, ", ""), nil},
		{"a side effect changes", withBody("runtime.SideEffect(ctx, func() int { return 1 })"), withBody(`runtime.SideEffect(ctx, func() string { return "" })`), nil},
		{"a case is removed", withBody("runtime.Select(ctx, OnReminder(nil), runtime.After(1, nil))"), pinned, nil},
		{"a queue is added", pinned, edit(queued, "ID string", longerReceipt), nil},

		// When that freedom does not hold.
		{"the option is added", unpinned, pinned, nil},
		{"the option is added with a change", unpinned, to("Notify(", "Tell("), want("the step Mail.Notify is gone")},
		{"the option is removed", pinned, unpinned, nil},
		{"the option is removed with a change", pinned, edit(unpinned, "Notify(", "Tell("), want("the step Mail.Notify is gone")},
		{"an unpinned workflow shares the step", pinned + sharer, to("Notify(", "Tell(") + sharer, want("the step Mail.Notify is gone")},

		// What today's code reads.
		{"the workflow is renamed", pinned, to("func Pay", "func Settle"), want("the workflow Pay is gone")},
		{"the input changes", pinned, to("Cents int64", "Amount int64"), want("Cents in the input of Pay is gone")},
		{"the input gains a field", pinned, to("Cents int64", "Cents, Fee int64"), nil},
		{"the output changes", pinned, to("Total int64", "Total string"), want("Total in the output of Pay was int64")},
		{"the state changes", to("events=", "state=Receipt events="), to("events=", "state=Receipt events=", "ID string", "ID int"), want("ID in the state of Pay")},
		{"an event is no longer listed", pinned, to(",Reminder", ""), want("no longer lists the event Reminder")},
		{"a child's input changes", pinned, to("sku string", "sku int"), want("the input of Quote was string")},
		{"a step on a queue is renamed", queued, edit(queued, "Debit", "Charge"), want("the step Bank.Debit is gone")},
		{"a step on a queue changes", queued, edit(queued, "cents int64", "cents int32"), want("the parameter cents of Bank.Debit")},
		{"a step on a queue is only served", queued, edit(queued, "bank BankSteps, ", ""), nil},
		{"a queue is removed", queued, pinned, want("[Bank.queue]")},
		{"a step that is sent to a queue is renamed", chooses, edit(chooses, "Notify(", "Tell("), want("the step Mail.Notify is gone")},

		// What the old code reads.
		{"a result on a queue gains a field", queued, edit(queued, "ID string", longerReceipt),
			want("unfinished runs of Pay are pinned to the code at HEAD, which may refuse or misread the result of Bank.Debit as today's code writes it; " +
				"declare another step, or give every worker that serves its queue a version and waive this [Pay.pinned.Bank.Debit.result]")},
		{"a result on a queue is removed", queued, edit(queued, "(Receipt, error)", "error", ", r *Receipt", ""), want("[Pay.pinned.Bank.Debit.result]")},
		{"a result on a queue is added", chooses, edit(chooses, "text string) error", "text string) (int, error)"), nil},
		{"a child's output is widened", to("Net int64", "Net int32"), pinned, want("[Pay.pinned.Quote.output]")},
		{"a child's output has a declared renaming", pinned, to("Net int64", `Sum int64 ~saga:"was=Net"~`), want("[Pay.pinned.Quote.output]")},
		{"a child's output drops a field", pinned, to("Net int64", `_ struct{} ~saga:"dropped=Net"~`), want("[Pay.pinned.Quote.output]")},
		{"an event gains a field", pinned, to("By string", "By, Why string"), want("[Pay.pinned.Approval]")},
		{"an event of an unpinned workflow gains a field", unpinned, edit(unpinned, "By string", "By, Why string"), nil},
	})
}

const sharer = "\n//saga:workflow\nfunc Remind(ctx runtime.Context, mail MailSteps) error { panic(0) }\n"

func TestAQueueInAVariableMayTakeAnyStepOfAPinnedWorkflow(t *testing.T) {
	source := edit(payment, "events=", "versions=pinned events=") + "\nvar elsewhere = runtime.OnQueue(\"smtp\")\n"
	newShop(t).checkChanges(imports, []change{{"a step is renamed", source, edit(source, "Notify(", "Tell("), want("the step Mail.Notify is gone")}})
}
