// Package paramsimpl implements steps that another package declares on interfaces.
package paramsimpl

import (
	"context"

	"github.com/sagagen/saga/codegen/sagavet/testdata/params"
	"github.com/sagagen/saga/codegen/sagavet/testdata/paramsbase"
)

type Faithful struct{}

func (Faithful) Pay(ctx context.Context, from, to string, cents int) error    { return nil }
func (Faithful) Refund(ctx context.Context, payer, payee string, _ int) error { return nil }

type Step struct{ Faithful }

func (*Step) Pay(ctx context.Context, to, from string, cents int) error { return nil } // want `Step.Pay\(to, from, cents\) has to in another place than its declaration`

type Rollback struct{ Faithful }

func (Rollback) Refund(ctx context.Context, to, from string, cents int) error { return nil } // want `Rollback.Refund\(to, from, cents\) has to in another place than its declaration`

// A method gets one finding, however many types have it.
type (
	Wrapper       struct{ Rollback }
	RemoteWrapper struct{ params.Local }
)

type Promoted struct{ paramsbase.Refunder } // want `Refunder.Refund\(to, from, cents\) has to in another place than its declaration`

func (Promoted) Pay(ctx context.Context, from, to string, cents int) error { return nil }

type Runner struct{}

func (Runner) Run(ctx context.Context, opts, args string) error { return nil } // want `than its declaration, Clashing.Run\(args, opts\)`

type Locker struct{}

func (Locker) Lock(ctx context.Context, owner, door string) error   { return nil }
func (Locker) Unlock(ctx context.Context, door, owner string) error { return nil } // want `than its step, Locker.Lock\(owner, door\)`

type Giver struct{}

func (Giver) Give(ctx context.Context, a, b string) error     { return nil }
func (Giver) Take(ctx context.Context, to, from string) error { return nil } // want `than its step, HalfNamed.Give\(from, to\)`

// The declaration has the finding.
type Copy struct{}

func (Copy) Forth(ctx context.Context, from, to string) error { return nil }
func (Copy) Back(ctx context.Context, to, from string) error  { return nil }

// This type implements nothing.
type Stranger struct{}

func (Stranger) Pay(ctx context.Context, to, from string, cents int) error { return nil }
