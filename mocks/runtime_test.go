package mocks_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/golang/mock/gomock"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/mocks"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
)

var order = shop.Order{Item: "drill", Dollars: 5}

func TestGeneratedClientPassesItsOptionsToTheMock(t *testing.T) {
	client := mocks.NewMockClient(gomock.NewController(t))
	client.EXPECT().Start(gomock.Any(), "Rent", order, runtime.WithID("rental-1")).Return("rental-1", nil)
	client.EXPECT().Send(gomock.Any(), "rental-1", "Return", shop.Return{Condition: "dusty"}, runtime.WithID("scan-1"))
	client.EXPECT().Result(gomock.Any(), "rental-1", gomock.Any()).SetArg(2, "dusty")

	rental, err := shop.NewRentClient(client).Start(t.Context(), order, runtime.WithID("rental-1"))
	if err != nil {
		t.Fatal(err)
	}
	if err := rental.SendReturn(t.Context(), shop.Return{Condition: "dusty"}, runtime.WithID("scan-1")); err != nil {
		t.Fatal(err)
	}
	if condition, err := rental.Result(t.Context()); condition != "dusty" || err != nil {
		t.Errorf("got %q, %v", condition, err)
	}
}

func TestOptionsMatchOnlyThoseWithEqualValues(t *testing.T) {
	options := func(id, tenant string) []runtime.StartOption {
		return []runtime.StartOption{runtime.WithID(id), runtime.WithMetadata(map[string]string{"tenant": tenant})}
	}
	client := mocks.NewMockClient(gomock.NewController(t))
	for _, c := range [][2]string{{"a", "x"}, {"a", "y"}, {"b", "y"}} {
		o := options(c[0], c[1])
		client.EXPECT().Start(gomock.Any(), "Buy", order, o[0], o[1]).Return(c[0]+c[1], nil)
	}
	// In the other order, so that taking the first expectation would give the wrong answer.
	for _, c := range [][2]string{{"b", "y"}, {"a", "y"}, {"a", "x"}} {
		instance, err := shop.NewBuyClient(client).Start(t.Context(), order, options(c[0], c[1])...)
		if err != nil || instance.ID() != c[0]+c[1] {
			t.Errorf("the options %q matched the expectation %q, %v", c, instance.ID(), err)
		}
	}
}

func TestExecuteWaitsForNoResultAfterAFailedStart(t *testing.T) {
	client := mocks.NewMockClient(gomock.NewController(t))
	client.EXPECT().Start(gomock.Any(), "Buy", order).Return("", runtime.ErrAlreadyExists)
	if _, err := shop.NewBuyClient(client).Execute(t.Context(), order); !errors.Is(err, runtime.ErrAlreadyExists) {
		t.Errorf("got %v, want %v", err, runtime.ErrAlreadyExists)
	}
}

func TestMockObserverHearsTheWorker(t *testing.T) {
	var kinds []runtime.EventKind
	observer := mocks.NewMockObserver(gomock.NewController(t))
	observer.EXPECT().Observe(gomock.Any(), gomock.Any()).AnyTimes().Do(func(_ context.Context, e runtime.HistoryEvent) {
		kinds = append(kinds, e.Kind)
	})
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		if err := env.Do(func(runtime.Context) error { return nil }); err != nil {
			t.Error(err)
		}
	}, runtime.WithObserver(observer))
	if got, want := fmt.Sprint(kinds), "[workflow_started workflow_completed]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
