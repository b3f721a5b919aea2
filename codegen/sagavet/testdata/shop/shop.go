// Package shop declares steps and events.
package shop

import "context"

type Receipt struct {
	ID    string
	Cents int
}

func (r Receipt) String() string { return r.ID }

func (r *Receipt) Number() string { return r.ID }

func (r *Receipt) GetID() string {
	if r == nil {
		return ""
	}
	return r.ID
}

type Bank interface {
	//saga:rollback=Refund
	Debit(ctx context.Context, cents int) (Receipt, error)
	Refund(ctx context.Context, cents int, out *Receipt, cause error) error

	//saga:step
	Balance(ctx context.Context) (int, error)
}

//saga:event
//saga:rollback=Desk.Revoke
type Approval struct{ By string }

//saga:event
type Nudge struct{}

type Desk struct{}

func (Desk) Revoke(ctx context.Context, ev *Approval) error {
	_ = ev.By // want `rollback Revoke uses ev, which is nil when no event came`
	return nil
}
