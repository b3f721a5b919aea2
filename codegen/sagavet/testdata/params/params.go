// Package params declares steps and rollbacks whose parameters are in and out of order.
package params

import (
	"context"

	"github.com/sagagen/saga/codegen/sagavet/testdata/paramsbase"
)

type Account string

type Declared interface {
	//saga:rollback=Swapped
	Debit(ctx context.Context, from, to string, cents int) error
	Swapped(ctx context.Context, to, from string, cents int) error // want `^Declared.Swapped\(to, from, cents\) has to in another place than its step, Declared.Debit\(from, to, cents\); values are passed by position, so put the names in the same order \[params\]$`

	//saga:rollback=OneShared
	Credit(ctx context.Context, from, to string) error
	OneShared(ctx context.Context, to, payee string) error // want `has to in another place than its step, Declared.Credit`

	//saga:rollback=OneNamed
	Hold(ctx context.Context, from, to string) error
	OneNamed(_ context.Context, _, from string) error // want `OneNamed\(_, from\) has from in another place`

	//saga:rollback=OtherTypes
	Wire(ctx context.Context, from Account, to string) error
	OtherTypes(ctx context.Context, to Account, from string) error // want `has to in another place`

	//saga:rollback=Shared
	Push(ctx context.Context, from, to string) error
	//saga:rollback=Shared
	Pull(ctx context.Context, to, from string) error
	Shared(ctx context.Context, from, to string) error // want `than its step, Declared.Pull\(to, from\)`

	//saga:rollback=Renamed
	Move(ctx context.Context, from, to string) error
	Renamed(ctx context.Context, payer, payee string) error

	//saga:rollback=Unnamed
	Lend(ctx context.Context, _, to string) error
	Unnamed(context.Context, string, string) error

	//saga:rollback=Coincidence
	Book(ctx context.Context, id string, n int) error
	Coincidence(ctx context.Context, key string, id int) error

	//saga:rollback=NamedOutput
	Issue(ctx context.Context, ticket *string) (string, error)
	NamedOutput(ctx context.Context, request, ticket *string, cause error) error

	//saga:rollback=SendBack
	Send(ctx context.Context, from, to string) error
	SendBack(ctx context.Context, to, from string) error //sagavet:ignore params the money goes the other way
}

type base struct{}

func (base) Undo(ctx context.Context, to, from string) error { return nil } // want `than its step, Embedding.Near\(from, to\)`

type Embedding struct {
	base
	paramsbase.Reverser
}

//saga:rollback=Undo
func (Embedding) Near(ctx context.Context, from, to string) error { return nil }

//saga:rollback=Reverse
func (*Embedding) Far(ctx context.Context, from, to string) error { return nil } // want `Embedding.Reverse\(to, from\) has to in another place than its step`

type Bank interface {
	//saga:rollback=Refund
	Pay(ctx context.Context, from, to string, cents int) error
	Refund(ctx context.Context, from, to string, cents int) error
}

type Local struct{ Bank }

func (Local) Pay(ctx context.Context, to, from string, cents int) error { return nil } // want `Local.Pay\(to, from, cents\) has to in another place than its declaration, Bank.Pay\(from, to, cents\)`

// The generated interface has to rename these parameters.
type Clashing interface {
	//saga:step
	Run(ctx context.Context, args, opts string) error
}

type Anonymous interface {
	//saga:rollback=Unlock
	Lock(context.Context, string, string) error
	Unlock(context.Context, string, string) error
}

type HalfNamed interface {
	//saga:rollback=Take
	Give(ctx context.Context, from, to string) error
	Take(context.Context, string, string) error
}

type Mirror interface {
	//saga:rollback=Back
	Forth(ctx context.Context, from, to string) error
	Back(ctx context.Context, to, from string) error // want `than its step`
}
