// Package paramsbase has methods that other packages embed, and does not know their roles.
package paramsbase

import "context"

type Reverser struct{}

func (Reverser) Reverse(ctx context.Context, to, from string) error { return nil }

type Refunder struct{}

func (Refunder) Refund(ctx context.Context, to, from string, cents int) error { return nil }
