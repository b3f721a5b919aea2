// Package lib has helpers that do not know who calls them.
package lib

import (
	"os"
	"strings"
	"time"

	"github.com/sagagen/saga/codegen/sagavet/testdata/deep"
	"github.com/sagagen/saga/codegen/sagavet/testdata/shop"
	"github.com/sagagen/saga/runtime"
)

func NewID() [4]byte { return deep.ID() }

func Clock() deep.Clock { return deep.Clock{} }

func Shout(s string) string { return strings.ToUpper(s) }

func Keys[M ~map[K]V, K comparable, V any](m M) (keys []K) {
	for k := range m {
		keys = append(keys, k)
	}
	return keys
}

func Even(n int) bool { return n == 0 || odd(n-1) }

func odd(n int) bool { return n != 0 && Even(n-1) || os.Remove("x") == nil }

func Metric() {
	_ = time.Now() //sagavet:ignore clock only a metric sees it
}

func Approve(ctx runtime.Context) error {
	_, err := shop.WaitForApproval(ctx)
	return err
}

func Bill(ctx runtime.Context, bank shop.BankSteps) error {
	_, err := bank.Debit(ctx, 1)
	return err
}

func Settle(ctx runtime.Context) { runtime.Commit(ctx) }

func Number(r *shop.Receipt) string { return r.ID }

func Missing(r *shop.Receipt) bool { return r == nil || r.ID == "" }
