package breaking

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagagen/saga/codegen"
)

const (
	shopModule = "module example.com/shop\n\ngo 1.26.0\n"

	// bank needs no other module.
	bank = `package bank

import "context"

type Payment struct{ Amount int64 }

type Bank interface {
	//saga:step
	Debit(ctx context.Context, p Payment) error
}
`
	lostAmount = "Amount in the parameter p of Bank.Debit is gone"

	moneyModule = "module example.com/money\n\ngo 1.26.0\n"
	money       = "package money\n\ntype Sum struct{ Amount int64 }\n"
	needsMoney  = shopModule + "\nrequire example.com/money v0.0.0\n"

	refund = `package cards

import "github.com/sagagen/saga/runtime"

//saga:workflow
func Refund(ctx runtime.Context, cents int64) error { return nil }
`
)

var (
	renamedBank  = edit(bank, "Amount", "Gross")
	renamedMoney = edit(money, "Amount", "Gross")
	// moneyBank takes its payload from the module example.com/money.
	moneyBank = edit(bank, `import "context"`, `import ("context"; "example.com/money")`, "struct{ Amount int64 }", "= money.Sum")
)

func (r repository) expectError(cfg codegen.Config, ref, want string, patterns ...string) {
	r.Helper()
	if found, err := r.check(cfg, ref, patterns...); err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("against %q: found %q with the error %v; want an error that contains %q", ref, found, err, want)
	}
}

func TestWorkflowsAreFollowedByTheirDurableNames(t *testing.T) {
	r := newShop(t)
	points := edit(refund, "cards", "loyalty", "cents int64", "points string")
	r.commit(files{"cards/refund.go": refund, "loyalty/refund.go": points})

	r.write(files{"cards": "", "loyalty": "", "pay/cards/refund.go": refund, "pay/loyalty/refund.go": points})
	expect(t, r.findings(".", "./..."))
	expect(t, r.findings(".", "./cards"))

	r.write(files{"pay": "", "loyalty/refund.go": points, "visa/refund.go": edit(refund, "cards", "visa", "int64", "int8")})
	expect(t, r.findings("visa"), "refund.go:6:34: the input of Refund was int64 and is now int8")

	r.write(files{"visa": ""})
	gone := filepath.Join("cards", "refund.go") + ":5:1: (at HEAD) the workflow Refund is gone"
	expect(t, r.findings(".", "./..."), gone)
	expect(t, r.findings(".", "./cards"), gone)
	expect(t, r.findings(".", "./loyalty"))

	r.write(files{"loyalty": "", "pay/loyalty/refund.go": points})
	expect(t, r.findings(".", "./..."), gone)
}

func TestAWorkflowAnswersForTheStepsAndEventsOfOtherPackages(t *testing.T) {
	r := newShop(t)
	const review = "package review\n\n//saga:event\ntype Verdict struct{ OK bool }\n"
	r.commit(files{"bank/bank.go": bank, "review/review.go": review, "pay/pay.go": `package pay

import (
	b "example.com/shop/bank"
	_ "example.com/shop/review"
	"github.com/sagagen/saga/runtime"
)

//saga:workflow events=review.Verdict
func Pay(ctx runtime.Context, steps b.BankSteps, again PayWorkflow) error { return nil }
`})
	r.write(files{"bank/bank.go": renamedBank, "review/review.go": edit(review, "OK", "Passed")})
	expect(t, r.findings("pay"), lostAmount, "OK in the event Verdict is gone")
}

func TestAWaiverCountsUntilTheRefHasIt(t *testing.T) {
	r := newRepository(t)
	const waiver = "\n//sagabreaking:ignore Payment.Amount no instance is left\n"
	r.commit(files{"go.mod": shopModule, "bank.go": edit(bank, "Amount", "Amount, Fee")})
	r.write(files{"bank.go": renamedBank + waiver})
	expect(t, r.findings("."), "[Payment.Fee]")

	r.commit(files{"bank.go": bank + waiver})
	r.write(files{"bank.go": renamedBank + waiver + "//sagabreaking:ignore Payment.Amount\n"})
	expect(t, r.findings("."), lostAmount, "bank.go:13:1: this waives nothing")
}

func TestGeneratedFilesAreNotRead(t *testing.T) {
	r := newRepository(t)
	r.commit(files{"go.mod": shopModule, "bank.go": bank, "saga_gen.go": "package old\n\nimport \"example.com/gone\"\n"})
	r.write(files{"bank.go": renamedBank, "saga_gen.go": "<<<<<<< HEAD\n"})
	expect(t, r.findings("."), lostAmount)
}

func TestTagsChooseTheFilesOfBothVersions(t *testing.T) {
	r := newRepository(t)
	r.commit(files{"go.mod": shopModule, "doc.go": "package bank\n", "bank.go": "//go:build eu\n\n" + bank})
	r.write(files{"bank.go": renamedBank})
	r.expectError(codegen.Config{}, "HEAD", "at HEAD: bank.go:10:2: Bank.Debit has a directive, but this build leaves its file out")
	found, err := r.check(codegen.Config{Tags: []string{"eu"}}, "HEAD")
	r.must(err)
	expect(t, found, lostAmount)
}

func TestLayouts(t *testing.T) {
	const work = "go 1.26.0\n\nuse (\n\t./shop\n\t./money\n)\n"
	replacedBy := func(dir string) string { return needsMoney + "\nreplace example.com/money => " + dir + "\n" }
	twoModules := func(r repository, shop string) {
		r.commit(files{"shop/go.mod": shop, "shop/bank.go": moneyBank, "money/go.mod": moneyModule, "money/money.go": money})
		r.write(files{"money/money.go": renamedMoney})
	}
	// Each layout leaves, in the directory shop, a package whose payload has lost its field Amount.
	for name, arrange := range map[string]func(r repository){
		"a module in a folder": func(r repository) {
			r.commit(files{"shop/go.mod": shopModule, "shop/bank.go": bank, ".gitattributes": "* export-ignore\n"})
			r.write(files{"shop/bank.go": renamedBank})
		},
		"a module that has moved": func(r repository) {
			r.commit(files{"go.mod": shopModule, "bank.go": bank})
			r.write(files{"go.mod": "", "bank.go": "", "shop/go.mod": shopModule, "shop/bank.go": renamedBank})
		},
		"a module that has another path": func(r repository) {
			r.commit(files{"shop/go.mod": shopModule, "shop/bank.go": bank})
			r.write(files{"shop/go.mod": edit(shopModule, "shop", "shop/v2"), "shop/bank.go": renamedBank})
		},
		"a relative replacement in the repository":  func(r repository) { twoModules(r, replacedBy("../money")) },
		"an absolute replacement in the repository": func(r repository) { twoModules(r, replacedBy(filepath.Join(r.dir, "money"))) },
		"another version outside the repository": func(r repository) {
			r.in("..").write(files{"one/go.mod": moneyModule, "one/money.go": money, "two/go.mod": moneyModule, "two/money.go": renamedMoney})
			r.commit(files{"shop/go.mod": replacedBy("../../one"), "shop/bank.go": moneyBank})
			r.write(files{"shop/go.mod": replacedBy("../../two")})
		},
		"a committed workspace": func(r repository) {
			r.write(files{"go.work": work})
			twoModules(r, shopModule)
		},
		"an ignored workspace with a new module": func(r repository) {
			twoModules(r, shopModule)
			r.write(files{"go.work": work + "use ./new\n", "new/go.mod": "module example.com/new\n"})
		},
		"a workspace above the repository": func(r repository) {
			r.in("..").write(files{"go.work": edit(work, "./", "./repo/")})
			twoModules(r, shopModule)
		},
		"an upgraded vendor directory": func(r repository) {
			r.in("../money").write(files{"go.mod": moneyModule, "money.go": money})
			r.write(files{"shop/go.mod": replacedBy("../../money"), "shop/bank.go": moneyBank})
			r.in("shop").run("go", "mod", "vendor")
			r.commit(nil)
			r.in("../money").write(files{"money.go": renamedMoney})
			r.in("shop").run("go", "mod", "vendor")
		},
		"a submodule": func(r repository) {
			r.in("money").write(files{"go.mod": moneyModule})
			r.in("money").git("init", "-q")
			r.in("money").commit(files{"money.go": money})
			r.commit(files{"shop/go.mod": replacedBy("../money"), "shop/bank.go": moneyBank})
			r.in("money").commit(files{"money.go": renamedMoney})
		},
		"a symbolic link": func(r repository) {
			r.must(os.Symlink("money", filepath.Join(r.dir, "link")))
			twoModules(r, replacedBy("../link"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t)
			arrange(r)
			expect(t, r.findings("shop"), lostAmount)
		})
	}
}

func TestWhatIsNewBreaksNothing(t *testing.T) {
	r := newRepository(t)
	r.commit(files{"README.md": "shop\n"})
	r.write(files{"go.mod": shopModule, "bank/bank.go": bank})
	expect(t, r.findings(".", "./..."))

	r.commit(files{"bank": ""})
	r.write(files{"bank/bank.go": bank})
	expect(t, r.findings("bank"))
	expect(t, r.findings(".", "./bank/..."))
}

func TestSourceThatCannotBeComparedIsNeverPassed(t *testing.T) {
	r := newRepository(t)
	r.commit(files{"go.mod": shopModule, "bank.go": edit(bank, "int64", "Cents")})
	r.write(files{"bank.go": bank})
	r.expectError(codegen.Config{}, "HEAD", "at HEAD: "+filepath.Join(r.dir, "bank.go")+":5:29: undefined: Cents")

	r.commit(files{"bank.go": moneyBank})
	r.write(files{"bank.go": bank})
	r.expectError(codegen.Config{}, "HEAD", "could not import example.com/money")

	r.commit(files{"bank.go": bank + "func {"})
	r.write(files{"bank.go": bank})
	r.expectError(codegen.Config{}, "HEAD", "at HEAD: "+filepath.Join(r.dir, "bank.go")+":11:6: expected")

	r.commit(nil)
	r.expectError(codegen.Config{}, "HEAD", "bnak", ".", "./bnak")
	r.expectError(codegen.Config{}, "HEAD", "bnak", "./bnak/...")
	r.write(files{"bank.go": edit(bank, "//saga:step", "// saga:step")})
	expect(t, r.findings("."), "looks like a directive")
	r.write(files{"bank.go": edit(bank, "//saga:step", "//saga:rollback=Refund")})
	expect(t, r.findings("."), "rollback Refund: Bank has no such method")
}

func TestTroubleWithGitIsExplained(t *testing.T) {
	r := newRepository(t)
	r.commit(files{"go.mod": shopModule, "bank.go": bank})
	r.commit(files{"bank.go": renamedBank})
	r.expectError(codegen.Config{}, "v9", `git knows no commit "v9"; check its spelling`)
	r.expectError(codegen.Config{}, "HEAD:bank.go", "git knows no commit")
	r.expectError(codegen.Config{}, "^HEAD", "git knows no commit")
	r.expectError(codegen.Config{}, "--all", "is not a git ref")

	r.git("clone", "-q", "--depth=1", "file://"+r.dir, "../shallow")
	r.in("../shallow").expectError(codegen.Config{}, "HEAD~1", "this clone is shallow")

	r.git("config", "uploadpack.allowFilter", "true")
	r.git("clone", "-q", "--filter=blob:none", "file://"+r.dir, "../partial")
	r.in("../partial").expectError(codegen.Config{}, "HEAD~1", "partial clone")

	r.write(files{".git": ""})
	ceiling := "GIT_CEILING_DIRECTORIES=" + filepath.Dir(r.dir)
	r.expectError(codegen.Config{Env: append(os.Environ(), ceiling)}, "HEAD", "is not in a git repository")
}
