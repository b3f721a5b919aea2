// Package ledger has the bodies of steps that are declared on an interface, and every form of nil check.
package ledger

import (
	"cmp"
	"context"

	"github.com/sagagen/saga/codegen/sagavet/testdata/deep"
	"github.com/sagagen/saga/codegen/sagavet/testdata/lib"
	"github.com/sagagen/saga/codegen/sagavet/testdata/shop"
)

func use(...any) {}

func find() (*shop.Receipt, error) { return &shop.Receipt{}, nil }

type Base struct{}

func (Base) Debit(ctx context.Context, cents int) (shop.Receipt, error) { return shop.Receipt{}, nil }
func (Base) Balance(ctx context.Context) (int, error)                   { return 0, nil }

type Gate struct{ deep.Voider } // want `Gate has the rollback deep.Voider.Void, which uses t`

//saga:rollback=Void
func (Gate) Issue(ctx context.Context) (*deep.Ticket, error) { return nil, nil }

// The pointer of a step's own input is the caller's business.
//
//saga:rollback=Unscan
func (Gate) Scan(ctx context.Context, t *deep.Ticket) error { return nil }

func (Gate) Unscan(ctx context.Context, t *deep.Ticket, cause error) error {
	use(t.ID)
	return nil
}

type Field struct{ Base }

func (Field) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(out.ID) // want `uses out, which is nil when Debit stored no result; check out != nil`
	use(out.Cents)
	return nil
}

type Star struct{ Base }

func (Star) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(*out) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type ValueMethod struct{ Base }

func (ValueMethod) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(out.String()) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type PointerMethod struct{ Base }

func (PointerMethod) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(out.Number()) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type Helper struct{ Base }

func (Helper) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(lib.Number(out)) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type Write struct{ Base }

func (Write) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	out.ID = "" // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type Copy struct{ Base }

func (Copy) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	r := out
	use(r.ID) // want `uses out`
	return nil
}

type CheckThatDoesNotLeave struct{ Base }

func (CheckThatDoesNotLeave) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil {
		use(0)
	}
	use(out.ID) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type WrongBranch struct{ Base }

func (WrongBranch) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil {
		use(out.ID) // want `uses out, which is nil when Debit stored no result; check out != nil`
	}
	return nil
}

type WrongOperator struct{ Base }

func (WrongOperator) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(out != nil || out.Cents > 0) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type HalfACheck struct{ Base }

func (HalfACheck) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil && cents > 0 {
		return nil
	}
	use(out.ID) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type AfterTheCheck struct{ Base }

func (AfterTheCheck) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out != nil {
		use(out.ID)
	}
	use(out.ID) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type DeferredEarly struct{ Base }

func (DeferredEarly) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	defer func() { use(out.ID) }() // want `uses out, which is nil when Debit stored no result; check out != nil`
	if out == nil {
		return nil
	}
	return nil
}

type NilCase struct{ Base }

func (NilCase) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	switch out {
	case nil:
		use(out.ID) // want `uses out, which is nil when Debit stored no result; check out != nil`
	}
	return nil
}

type NilSafeMethodIsNoCheck struct{ Base }

func (NilSafeMethodIsNoCheck) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(out.GetID())
	use(out.ID) // want `uses out, which is nil when Debit stored no result; check out != nil`
	return nil
}

type Waived struct{ Base }

func (Waived) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(out.ID) //sagavet:ignore nilout Debit cannot fail
	return nil
}

type EarlyReturn struct{ Base }

func (EarlyReturn) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil {
		return nil
	}
	use(out.ID, *out, lib.Number(out))
	func() { use(out.ID) }()
	return nil
}

type Reversed struct{ Base }

func (Reversed) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if nil != out {
		use(out.ID)
	}
	return nil
}

type And struct{ Base }

func (And) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if cents > 0 && out != nil && out.Cents > 0 {
		use(out.ID)
	}
	return nil
}

type Or struct{ Base }

func (Or) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil || out.Cents == 0 {
		return nil
	}
	use(out.ID)
	return nil
}

type Not struct{ Base }

func (Not) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if !(out == nil) {
		use(out.ID)
	}
	return nil
}

type Else struct{ Base }

func (Else) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil {
		use(0)
	} else if out.Cents > 0 {
		use(out.ID)
	} else {
		use(out.ID)
	}
	return nil
}

type Switch struct{ Base }

func (Switch) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	switch {
	case out == nil:
		return nil
	case out.Cents > 0:
		use(out.ID)
	default:
		use(out.ID)
	}
	use(out.ID)
	return nil
}

type SwitchOnOut struct{ Base }

func (SwitchOnOut) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	switch out {
	case nil:
	default:
		use(out.ID)
	}
	return nil
}

type SwitchOnTheCheck struct{ Base }

func (SwitchOnTheCheck) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	switch out == nil {
	case false:
		use(out.ID)
	}
	return nil
}

type Default struct{ Base }

func (Default) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil {
		out = &shop.Receipt{}
	}
	use(out.ID)
	return nil
}

type LookUp struct{ Base }

func (LookUp) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil {
		var err error
		if out, err = find(); err != nil {
			return err
		}
	}
	use(out.ID)
	return nil
}

type CmpOr struct{ Base }

func (CmpOr) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	out = cmp.Or(out, &shop.Receipt{})
	use(out.ID)
	return nil
}

type Flag struct{ Base }

func (Flag) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	stored := out != nil
	if !stored {
		return nil
	}
	use(out.ID)
	return nil
}

type CheckedCopy struct{ Base }

func (CheckedCopy) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if r := out; r != nil {
		use(r.ID, out.ID)
	}
	return nil
}

type Predicate struct{ Base }

func (Predicate) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if lib.Missing(out) {
		return nil
	}
	use(out.ID)
	return nil
}

type Panic struct{ Base }

func (Panic) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	if out == nil {
		panic(cents)
	}
	use(out.ID)
	return nil
}

type Loop struct{ Base }

func (Loop) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	for range cents {
		if out == nil {
			continue
		}
		use(out.ID)
	}
	for out == nil {
		out, _ = find()
	}
	use(out.ID)
	return nil
}

type PassedOn struct{ Base }

func (PassedOn) Refund(ctx context.Context, cents int, out *shop.Receipt, _ error) error {
	use(out, out.GetID())
	return nil
}
