package breaking

import "testing"

// onQueue returns source in which a type has a queue.
func onQueue(source, typeName, queue string) string {
	return edit(source, "type "+typeName+" ", "//saga:steps queue="+queue+"\ntype "+typeName+" ")
}

func TestChangedQueues(t *testing.T) {
	queued := onQueue(payment, "Bank", "pci")
	unused := edit(queued, "bank BankSteps, ", "")
	newShop(t).checkChanges(imports, []change{
		{"a queue stays", queued, queued, nil},
		{"a queue is added", payment, queued, nil},
		{"a queue is removed", queued, payment, want(`Bank now has no queue=, but unfinished instances still send the steps and rollbacks of Bank to the queue "pci", ` +
			`where they would wait for ever; call ServeBank(w, h, "pci") until those instances have ended, and waive this [Bank.queue]`)},
		{"a queue is renamed", queued, onQueue(payment, "Bank", "eu"), want(`call ServeBank(w, h, "eu", "pci")`)},
		{"the queue of an event's rollback is removed", onQueue(payment, "Desk", "desk"), payment, want(`call ServeDesk(w, h, "desk")`)},
		{"the queue of other modules' steps is removed", unused, edit(payment, "bank BankSteps, ", ""), want("[Bank.queue]")},
		{"a step moves to a type with no queue", onQueue(payment, "Mail", "smtp"), edit(payment, "Mail", "Post", "//saga:step", "//saga:step name=Mail.Notify"),
			want(`Post now has no queue=, but unfinished instances still send the steps and rollbacks of Mail to the queue "smtp"`)},
		{"a step on a queue changes", queued, edit(queued, "cents int64", "cents int32"), want("the parameter cents of Bank.Debit")},
	})
}
