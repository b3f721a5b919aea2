package main

import (
	"errors"
	"testing"

	"github.com/golang/mock/gomock"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

var (
	req      = Request{From: alice, To: bob, Cents: 2500}
	from, to = Payment{alice, 2500}, Payment{bob, 2500}
	receipt  = Receipt{Balance: 7500}
)

// A mock of the handlers tests the whole saga, rollbacks included, on the real engine.
func TestFailedCreditIsUndoneAndThenTheDebit(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		bank := NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			bank.EXPECT().Debit(gomock.Any(), from).Return(receipt, nil),
			bank.EXPECT().Credit(gomock.Any(), to).Return(Receipt{}, runtime.NonRetryable(ErrNoAccount)),
			bank.EXPECT().Reclaim(gomock.Any(), to),
			bank.EXPECT().Refund(gomock.Any(), from, &receipt, gomock.Any()),
		)
		RegisterTransfer(env.Worker(), bank)

		_, err := NewTransferClient(env.Client()).Execute(t.Context(), req)
		if !errors.Is(err, ErrNoAccount) {
			t.Errorf("got %v, want %v", err, ErrNoAccount)
		}
	})
}

func TestDebitThatRunsOutOfRetriesIsRefundedWithNoReceipt(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		noReply := errors.New("no reply")
		bank := NewMockBankHandlers(gomock.NewController(t))
		gomock.InOrder(
			bank.EXPECT().Debit(gomock.Any(), from).Return(Receipt{}, noReply).Times(4),
			bank.EXPECT().Refund(gomock.Any(), from, gomock.Nil(), gomock.Any()),
		)
		RegisterTransfer(env.Worker(), bank)

		_, err := NewTransferClient(env.Client()).Execute(t.Context(), req)
		if !errors.Is(err, noReply) {
			t.Errorf("got %v, want %v", err, noReply)
		}
	})
}

// A mock of the steps tests the workflow's function alone: no retries, and no rollbacks.
func TestNothingIsCreditedAfterAFailedDebit(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		bank := NewMockBankSteps(gomock.NewController(t))
		bank.EXPECT().Debit(gomock.Any(), from).Return(Receipt{}, ErrNoFunds)

		err := env.Do(func(ctx runtime.Context) error {
			_, err := Transfer(ctx, bank, req)
			return err
		})
		if !errors.Is(err, ErrNoFunds) {
			t.Errorf("got %v, want %v", err, ErrNoFunds)
		}
	})
}
