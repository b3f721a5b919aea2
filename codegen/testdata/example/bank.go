// Package bank has a mistake, for the example of Generate to find.
package bank

import "context"

type Bank interface {
	//saga:rollback=Refnud
	Debit(ctx context.Context, cents int) error
	Refund(ctx context.Context, cents int) error
}
