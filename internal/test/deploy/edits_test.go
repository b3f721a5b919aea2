package deploy

import "slices"

// An edit is a row of the table in docs/deployments.md, and the change to testdata/shop that stands for it.
type edit struct {
	row     string
	before  replacements // what the old version needs beyond testdata/shop
	change  replacements
	moves   bool // the edited package has another import path
	harm    *harm
	remark  string       // for a safe edit, what the table adds; for a harmful one, its remedy
	declare replacements // applies the remedy to the edited version; without it, the old version is what heals
}

// replacements are pairs of a text and what takes its place everywhere.
type replacements []string

// A harm says how an edit is caught.
type harm struct {
	breaking []string // what sagagen breaking says; nil if it passes
	stuck    []string // what a stuck instance and Replay say; nil if Replay passes
	waitsFor need     // what the instances lack, if they wait and are not stuck
}

// A need is what an instance waits for, in the words of the table.
type need string

const (
	aWorker      need = "a worker"
	theirVersion need = "their version"
	theirQueue   need = "their queue"
)

// needs returns what the edit makes instances wait for, or "".
func (e edit) needs() need {
	if e.harm == nil {
		return ""
	}
	return e.harm.waitsFor
}

func says(texts ...string) []string { return texts }

// lostField is the harm of a field that no longer has a reader.
func lostField(name string) *harm {
	return &harm{breaking: says(name+" in ", "was="+name), stuck: says(name+`"`, "was="+name)}
}

func changedType(field string) *harm {
	return &harm{breaking: says(field + " in "), stuck: says(field+" is ", "restore its type")}
}

func lostHandler(name string) *harm {
	return &harm{breaking: says("aliases=" + name), stuck: says(name)}
}

const (
	params    = "from, to, region string, p Payment"
	arguments = `"ann", "bob", "eu", p)`
	debit     = "//saga:step delay=1ms"
	refund    = "//saga:rollback=Refund delay=1ms"
	workflow  = "//saga:workflow events=Approval,Reminder"

	keepTheType = "Keep the type, and add a field for the new one"

	registration = "RegisterPurchase(w, Bank{}, Desk{})"
	served       = "RegisterPurchase(w, Desk{}); ServeBank(w, Bank{})"
	queueWaiver  = "\n//sagabreaking:ignore Bank.queue it is still served\n"
)

var (
	addQueue = replacements{"type Bank struct", "//saga:steps queue=vault\ntype Bank struct", registration, served}
	pin      = replacements{workflow, workflow + " versions=pinned"}
)

var edits = []edit{
	{
		row:    "The body of a step or of a rollback",
		change: replacements{"\treturn Receipt{Ref: \"r-1\"}", "\tref := \"r-\" + \"1\"\n\treturn Receipt{Ref: ref}", "r *Receipt) error {", "r *Receipt, _ error) error {"},
	},
	{
		row:    "A policy, or a call's arguments",
		change: replacements{debit, "//saga:step retries=9 timeout=1h", "5994", "1", arguments, `"x", "y", "z", p)`},
		remark: "Calls that have started keep what was stored",
	},
	{
		row:    "A sleep's duration",
		before: replacements{"\tp := Payment{", "\tif err := runtime.Sleep(ctx, 1); err != nil {\nreturn err\n}\n\tp := Payment{"},
		change: replacements{"Sleep(ctx, 1)", "Sleep(ctx, 1e15)"},
		remark: "Sleeps that have started keep the old one",
	},
	{
		row: "A step's choice of rollback",
		change: replacements{refund, "//saga:rollback=Void", "type Desk", `
func (Bank) Void(ctx context.Context, ` + params + `) error { return witness.Call(ctx, "void", nil) }

` + refund + `
func (Bank) Retired(ctx context.Context, ` + params + `) (Receipt, error) { panic("no workflow calls it") }

type Desk`},
		remark: "Calls that have started keep the old one, so keep it as the rollback of a step with the same parameters",
	},
	{
		row:    "`rollback-order`, `on-rollback-failure`, the workflow's `timeout`",
		change: replacements{workflow, workflow + " rollback-order=parallel on-rollback-failure=continue timeout=1ms"},
		remark: "Runs that have begun keep the old ones",
	},
	{
		row:    "Adding or removing `Publish`, `Now` or logging",
		before: replacements{"\ttoken :=", "\truntime.Publish(ctx, \"state\", \"new\")\n\ttoken :="},
		change: replacements{`runtime.Publish(ctx, "state", "new")`, "", "\tp := Payment{", `runtime.Logger(ctx).Info("paying"); runtime.Publish(ctx, "at", runtime.Now(ctx)); p := Payment{`},
	},
	{
		row:    "Adding a field",
		change: replacements{"Cents  int64", "Fee int64\nCents int64", "Cents:  5994", "Fee: 30, Cents: 5994", `With("cents"`, `With("added", p.Fee).With("cents"`},
		remark: "Stored values have it as zero",
	},
	{
		row:    "Appending a parameter",
		change: replacements{params, params + ", fee int", arguments, `"ann", "bob", "eu", p, 30)`, `With("to", to)`, `With("to", to).With("added", fee)`},
		remark: "Calls that have started have it as zero",
	},
	{
		row:    "Renaming a parameter in place",
		change: replacements{params, "source, to, region string, p Payment", `"from", from`, `"from", source`},
	},
	{
		row:    "Renaming a payload's Go type, or a field that keeps its JSON name",
		change: replacements{"Payment", "Charge", "Payer", "Sender"},
	},
	{
		row:    "Widening a number, or `T` to `*T`",
		change: replacements{"Count  int32", "Count int64", "[]Line", "[]*Line"},
	},
	{
		row:    "A struct to a map",
		change: replacements{"type Line struct{ SKU string }", "type Line map[string]string", "{SKU:", `{"SKU":`, ".SKU", `["SKU"]`},
	},
	{
		row:    "Removing a `MarshalJSON` that only adds keys",
		before: replacements{"type Receipt", marshalLine + "type Receipt"},
		change: replacements{marshalLine, ""},
	},
	{
		row: "Removing a step's result",
		change: replacements{
			"(Receipt, error) {", "error {", "Receipt{}, err", "err", `Receipt{Ref: "r-1"}, `, "", ", r *Receipt", "", `.With("receipt", r.Ref)`, "",
			"receipt, err := bank", "err = bank", `With("receipt", receipt.Ref).`, "",
		},
	},
	{row: "Moving or renaming the package", moves: true},
	{
		row:    "Adding `queue=`",
		change: addQueue,
		remark: "Their attempts and rollbacks follow the handlers to the queue",
	},
	{
		row:    "Adding `versions=pinned`",
		change: pin,
		remark: "Runs that have begun stay unpinned",
	},

	{
		row:     "Renaming a field of a parameter",
		change:  replacements{"Cents", "Gross"},
		harm:    lostField("Cents"),
		remark:  "Tag it `saga:\"was=Cents\"`",
		declare: replacements{"Gross  int64", "Gross int64 `saga:\"was=Cents\"`"},
	},
	{
		row:     "Renaming a nested field",
		change:  replacements{"SKU", "Article"},
		harm:    lostField("SKU"),
		remark:  "The same",
		declare: replacements{"Article string", "Article string `saga:\"was=SKU\"`"},
	},
	{
		row:     "Renaming a field of a step's result",
		change:  replacements{"Ref ", "Number ", "Ref:", "Number:", ".Ref)", ".Number)"},
		harm:    lostField("Ref"),
		remark:  "The same",
		declare: replacements{"Number string", "Number string `saga:\"was=Ref\"`"},
	},
	{
		row:     "Renaming a field of a workflow's input",
		change:  replacements{"Customer", "Buyer"},
		harm:    lostField("Customer"),
		remark:  "The same",
		declare: replacements{"Buyer string", "Buyer string `saga:\"was=Customer\"`"},
	},
	{
		row:     "Renaming a field of a child's output",
		change:  replacements{"Net", "Sum"},
		harm:    lostField("Net"),
		remark:  "The same",
		declare: replacements{"Sum int64", "Sum int64 `saga:\"was=Net\"`"},
	},
	{
		row:     "Renaming a field of an event",
		change:  replacements{"By", "Approver"},
		harm:    lostField("By"),
		remark:  "The same",
		declare: replacements{"Approver string", "Approver string `saga:\"was=By\"`"},
	},
	{
		row:     "Renaming a field of a checkpoint",
		change:  replacements{"Row", "Offset"},
		harm:    lostField("Row"),
		remark:  "The same",
		declare: replacements{"Offset int", "Offset int `saga:\"was=Row\"`"},
	},
	{
		row:     "Renaming a field of a `SideEffect` value",
		change:  replacements{"Secret", "Nonce"},
		harm:    lostField("Secret"),
		remark:  "The same",
		declare: replacements{"Nonce string", "Nonce string `saga:\"was=Secret\"`"},
	},
	{
		row:     "Changing a field's JSON name",
		change:  replacements{`json:"payer"`, `json:"sender"`},
		harm:    lostField("payer"),
		remark:  "The same, with the old JSON name",
		declare: replacements{`json:"sender"`, `json:"sender" saga:"was=payer"`},
	},
	{
		row:     "Removing a field",
		change:  replacements{"\tCoupon string\n", "", "Coupon: \"SPRING\",", "", `With("coupon", p.Coupon).`, ""},
		harm:    &harm{breaking: says("dropped=Coupon"), stuck: says(`Coupon"`, "dropped=Coupon")},
		remark:  "Add the field `` _ struct{} `saga:\"dropped=Coupon\"` ``",
		declare: replacements{"Cents  int64", "Cents int64\n_ struct{} `saga:\"dropped=Coupon\"`"},
	},
	{
		row:    "Swapping the JSON names of two fields",
		change: replacements{`json:"payer"`, `json:"x"`, `json:"payee"`, `json:"payer"`, `json:"x"`, `json:"payee"`},
		harm:   &harm{breaking: says("stored from the field Payer, and would now fill the field Payee"), stuck: says("was written by the field whose JSON name is now", "give the two fields back")},
		remark: "Keep the JSON names",
	},
	{
		row:    "Changing a field's kind, such as a number to a string",
		change: replacements{"Count  int32", "Count string", "Count:  3", `Count: "3"`},
		harm:   changedType("Count"),
		remark: keepTheType,
	},
	{
		row:    "`string` to `[]byte`",
		change: replacements{"Memo   string", "Memo []byte", `"gift"`, `[]byte("gift")`},
		harm:   changedType("Memo"),
		remark: "The same",
	},
	{
		row:    "Adding or removing the JSON option `string`",
		change: replacements{"Cents  int64", "Cents int64 `json:\",string\"`"},
		harm:   changedType("Cents"),
		remark: "The same",
	},
	{
		row:    "Narrowing a number",
		change: replacements{"Cents  int64", "Cents int8", "5994", "59"},
		harm:   changedType("Cents"),
		remark: "The same",
	},
	{
		row:    "Shortening an array",
		before: replacements{"[]Line", "[2]Line", `{SKU: "lamp"}`, `{SKU: "lamp"}, {SKU: "bulb"}`},
		change: replacements{"[2]Line", "[1]Line", `, {SKU: "bulb"}`, ""},
		harm:   &harm{breaking: says("Lines in ", "holds only 1"), stuck: says("Lines has 2 elements", "restore its type")},
		remark: "The same",
	},
	{
		row:     "Removing a parameter",
		change:  replacements{params, "from, region string, p Payment", arguments, `"ann", "eu", p)`, `.With("to", to)`, ""},
		harm:    &harm{breaking: says("dropped=to"), stuck: says("dropped=to")},
		remark:  "`//saga:step dropped=to`",
		declare: replacements{debit, debit + " dropped=to"},
	},
	{
		row:     "Reordering parameters, even of one type",
		change:  replacements{params, "to, from, region string, p Payment", arguments, `"bob", "ann", "eu", p)`},
		harm:    &harm{breaking: says("moved=from"), stuck: says("moved=from")},
		remark:  "`//saga:step moved=from,to`",
		declare: replacements{debit, debit + " moved=from,to"},
	},
	{
		row:     "Removing a workflow's input",
		change:  replacements{", order Order", "", `With("customer", order.Customer).`, ""},
		harm:    &harm{breaking: says("is no longer taken"), stuck: says("input", "restore the parameter")},
		remark:  "Keep it as `_ Order`",
		declare: replacements{"QuoteWorkflow)", "QuoteWorkflow, _ Order)"},
	},
	{
		row:     "Renaming a step",
		change:  replacements{"Debit", "Charge"},
		harm:    lostHandler("Bank.Debit"),
		remark:  "Give it its [old name](#renaming) with `name=` or `aliases=`",
		declare: replacements{debit, debit + " aliases=Bank.Debit"},
	},
	{
		row:     "Renaming a rollback",
		change:  replacements{"Refund", "Repay"},
		harm:    lostHandler("Bank.Refund"),
		remark:  "The same",
		declare: replacements{"=Repay", "=Repay aliases=Bank.Refund"},
	},
	{
		row:     "Renaming the type that has the steps",
		change:  replacements{"Bank", "Ledger"},
		harm:    &harm{breaking: says("aliases=Bank.Debit", "aliases=Bank.Refund"), stuck: says("Bank.")},
		remark:  "The same, for each step and rollback",
		declare: replacements{debit, debit + " name=Bank.Debit", refund, refund + " name=Bank.Refund"},
	},
	{
		row:     "Renaming a workflow",
		change:  replacements{"Purchase", "Checkout"},
		harm:    &harm{breaking: says("aliases=Purchase"), stuck: says("aliases=Purchase"), waitsFor: aWorker},
		remark:  "The same",
		declare: replacements{workflow, workflow + " aliases=Purchase"},
	},
	{
		row:     "Renaming an event",
		change:  replacements{"Approval", "Consent"},
		harm:    &harm{breaking: says("name=Approval"), stuck: says("Approval")},
		remark:  "The same, with `name=`",
		declare: replacements{"event\ntype Consent", "event name=Approval\ntype Consent"},
	},
	{
		row:    "Removing an event from `events=`",
		change: replacements{",Reminder", ""},
		harm:   &harm{breaking: says("no longer lists the event Reminder"), stuck: says("Reminder", "events=")},
		remark: "Keep it listed",
	},
	{
		row:    "Removing a rollback",
		change: replacements{refund + "\n", ""},
		harm:   lostHandler("Bank.Refund"),
		remark: "Keep it",
	},
	{
		row: "Giving a rollback to a step with other parameters",
		change: replacements{
			refund + "\n", "", "Refund(ctx context.Context, " + params, "Refund(ctx context.Context, sku, to, region string, p Payment",
			`"refund", p.values().With("from", from)`, `"refund", p.values().With("sku", sku)`,
			"type Desk", refund + "\nfunc (Bank) Hold(ctx context.Context, sku, to, region string, p Payment) (Receipt, error) { panic(0) }\n\ntype Desk",
		},
		harm:   &harm{breaking: says("now undoes Bank.Hold"), stuck: says("Bank.Refund")},
		remark: "Keep it, and give the other step a rollback of its own",
	},
	{
		row:    "Removing a workflow's `…Steps` parameter",
		change: replacements{"bank BankSteps, ", "", "Bank{}, ", "", "bank.Debit(ctx, " + arguments, `Receipt{Ref: "r-1"}, error(nil); _ = p`},
		harm:   &harm{breaking: says("no longer takes BankSteps"), stuck: says("Bank.")},
		remark: "Keep it as `_ BankSteps`, with a [patch](#patches) for its calls",
	},
	{
		row:     "Removing `queue=`",
		before:  addQueue,
		change:  replacements{"//saga:steps queue=vault\n", "", served, registration},
		harm:    &harm{breaking: says(`call ServeBank(w, h, "vault`), waitsFor: theirQueue},
		remark:  "Go on serving the old queue: `ServeBank(w, h, \"pci\")`",
		declare: replacements{registration, registration + `; ServeBank(w, Bank{}, "vault")` + queueWaiver},
	},
	{
		row:     "Renaming a queue",
		before:  addQueue,
		change:  replacements{"queue=vault", "queue=new-vault"},
		harm:    &harm{breaking: says(`call ServeBank(w, h, "new-vault`), waitsFor: theirQueue},
		remark:  "Serve both: `ServeBank(w, h, \"pci-eu\", \"pci\")`",
		declare: replacements{"ServeBank(w, Bank{})", `ServeBank(w, Bank{}, "new-vault", "vault")` + queueWaiver},
	},
	{
		row:     "Adding `versions=pinned` together with a failing change",
		change:  slices.Concat(pin, replacements{"Debit", "Charge"}),
		harm:    lostHandler("Bank.Debit"),
		remark:  "That change's own remedy, until the unpinned runs have ended",
		declare: replacements{debit, debit + " aliases=Bank.Debit"},
	},
	{
		row:    "The calls and the steps of a workflow that is pinned, and stays so",
		before: pin,
		change: replacements{"Debit", "Charge", "Cents", "Gross", "\ttoken :=", "\t_ = runtime.Sleep(ctx, 1)\n\ttoken :="},
		harm:   &harm{stuck: says("sleep"), waitsFor: theirVersion},
		remark: "Keep workers of that version until they have ended. [Some values](#pinned-workflows) still cross versions",
	},
	{
		row:    "Renaming a pinned workflow",
		before: pin,
		change: replacements{"Purchase", "Checkout"},
		harm:   &harm{breaking: says("aliases=Purchase"), stuck: says("aliases=Purchase"), waitsFor: theirVersion},
		remark: "Give it its old name all the same, or their next runs have no worker",
	},
}

const marshalLine = "func (l Line) MarshalJSON() ([]byte, error) { return []byte(`{\"kind\":\"goods\",\"SKU\":\"` + l.SKU + `\"}`), nil }\n\n"
