package shop_test

import (
	"errors"
	"testing"

	"example.com/app/reflectmocks"
	"example.com/app/shop"
	"example.com/app/sourcemocks"
	"github.com/golang/mock/gomock"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

var (
	_ = []shop.TillSteps{&sourcemocks.MockTillSteps{}, &reflectmocks.MockTillSteps{}}
	_ = []shop.SellClient{&sourcemocks.MockSellClient{}, &reflectmocks.MockSellClient{}}
	_ = []shop.SellInstance{&sourcemocks.MockSellInstance{}, &reflectmocks.MockSellInstance{}}
	_ = []shop.SellWorkflow{&sourcemocks.MockSellWorkflow{}, &reflectmocks.MockSellWorkflow{}}
)

var receipt = shop.Receipt{Number: 7}

func sellUncollected(t *testing.T, env *sagatest.Env, till shop.TillHandlers) {
	shop.RegisterSell(env.Worker(), till)
	if err := shop.NewSellClient(env.Client()).Execute(t.Context(), 100); !errors.Is(err, runtime.ErrWaitTimeout) {
		t.Errorf("got %v, want %v", err, runtime.ErrWaitTimeout)
	}
}

func TestSourceModeMockSeesTheRefund(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		till := sourcemocks.NewMockTillHandlers(gomock.NewController(t))
		till.EXPECT().Charge(gomock.Any(), 100).Return(receipt, nil)
		till.EXPECT().Refund(gomock.Any(), 100, &receipt, gomock.Any())
		sellUncollected(t, env, till)
	})
}

func TestReflectModeMockSeesTheRefund(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		till := reflectmocks.NewMockTillHandlers(gomock.NewController(t))
		till.EXPECT().Charge(gomock.Any(), 100).Return(receipt, nil)
		till.EXPECT().Refund(gomock.Any(), 100, &receipt, gomock.Any())
		sellUncollected(t, env, till)
	})
}
