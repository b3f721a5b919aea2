// Package carts has workflows that use Select, calls, Race, Await, sends and state.
package carts

import (
	"context"
	"errors"
	"math/rand"
	"net"
	"sync"
	"time"

	"github.com/sagagen/saga/codegen/sagavet/testdata/cartlib"
	"github.com/sagagen/saga/runtime"
)

type Stock interface {
	//saga:rollback=Release
	Reserve(ctx context.Context, sku string) error
	Release(ctx context.Context, sku string) error

	Void(ctx context.Context, ev *Paid) error
}

type Cart struct {
	Items []string
	owner string // want `the state of workflow Shop may lose data`
}

type Price struct {
	Cents int
	Notes map[string]any
	rate  float64 // want `the reply to Add may lose data`
}

//saga:event reply=*Price
type Add struct{ SKU string }

//saga:event key=Payment
//saga:rollback=Stock.Void
type Paid struct{ Payment string }

//saga:event
type Note struct{ Body any }

//saga:event
type Receipt struct{}

// OnReceipt and SendReceipt are the package's own, so none is generated.
func OnReceipt() runtime.Case                                { return runtime.Case{} }
func SendReceipt(runtime.Context, string, Receipt) (_ error) { return }

var (
	ErrIdle    = errors.New("idle")
	ErrSoldOut = errors.New("sold out")
)

func noted(runtime.Context, Note) error { return nil }

func isLate() bool { return time.Now().Hour() > 17 }

//saga:workflow events=Add,cartlib.Quote state=Cart
func Shop(ctx runtime.Context, notes map[string]any) error {
	PublishCart(ctx, Cart{})
	cartlib.Reset(ctx) // want `cartlib.Reset publishes the state cartlib.Total, which clients of workflow Shop would read as Cart; use PublishCart \[state\]`
	return runtime.Select(ctx,
		OnAdd(func(runtime.Context, Add) (*Price, error) {
			return &Price{Notes: map[string]any{"at": runtime.Now(ctx)}}, nil // want `time.Time.*\[lossy\]`
		}),
		cartlib.OnQuote(func(runtime.Context, cartlib.Quote) (cartlib.Total, error) { return cartlib.Total{}, nil }),
		OnReceipt(),
		OnNote(noted),     // want `carts.OnNote waits for the event Note, which workflow Shop does not list`
		cartlib.Closing(), // want `cartlib.Closing waits for the event cartlib.Closed, which workflow Shop does not list`
	)
}

//saga:workflow state=*cartlib.Total
func Borrowed(ctx runtime.Context) error {
	cartlib.Reset(ctx)
	return nil
}

//saga:workflow
func Stateless(ctx runtime.Context) error {
	PublishCart(ctx, Cart{})                             // want `workflow Stateless has none for clients to read; add state=`
	return SendNote(ctx, "other", Note{Body: Receipt{}}) // want `Receipt.*\[lossy\]`
}

var _ = func() runtime.SendOption {
	return OrStartShop(map[string]any{"cart": Receipt{}}) // want `Receipt.*\[lossy\]`
}

// cases takes no Context, and the functions of its cases do.
func cases(f *runtime.Future[int]) []runtime.Case {
	return []runtime.Case{
		OnNote(func(runtime.Context, Note) error { time.Sleep(1); return nil }),                 // want `time.Sleep waits on the wall clock`
		runtime.After(1, func(runtime.Context) error { _ = rand.Int(); return nil }),            // want `rand.Int is random`
		runtime.Done(f, func(runtime.Context, int, error) error { go func() {}(); return nil }), // want `a go statement`
	}
}

func hazards(ctx runtime.Context, cond *sync.Cond, shop ShopInstance, skus map[string]bool) {
	_ = runtime.Await(ctx, isLate)                                                          // want `carts.isLate leads to time.Now`
	_ = runtime.Await(ctx, func() bool { return rand.Int() > 0 })                           // want `rand.Int is random`
	_, _ = runtime.Race(ctx, func(runtime.Context) (int, error) { return rand.Int(), nil }) // want `rand.Int is random`
	cond.Wait()                                                                             // want `use runtime.Await`
	_, _ = shop.CallAdd(context.TODO(), Add{})                                              // want `does I/O on the store; move it into a step`
	_, _ = shop.Cart(context.TODO())                                                        // want `does I/O on the store; move it into a step`
	for sku := range skus {                                                                 // want `depends on a map's order`
		_ = SendAdd(ctx, "cart", Add{sku})
	}
	for sku := range skus { // want `depends on a map's order`
		_ = runtime.Select(ctx, OnPaid(sku, nil))
	}
}

//saga:workflow events=Note
func Listener(ctx runtime.Context) error {
	var other ListenerInstance
	return other.SendNote(context.TODO(), Note{}) // want `use the event's generated Send… function`
}

func dropped(ctx runtime.Context) {
	OnNote(noted)                                                           // want `OnNote only makes a case, so its function never runs; pass the case to runtime.Select \[dropped\]`
	runtime.Select(ctx, OnNote(noted))                                      // want `the error of runtime.Select is dropped`
	runtime.Await(ctx, func() bool { return true })                         // want `the error of runtime.Await is dropped`
	runtime.Race(ctx, func(runtime.Context) (int, error) { return 0, nil }) // want `the error of runtime.Race is dropped`
	cartlib.SendClosed(ctx, "other", cartlib.Closed{})                      // want `the error of cartlib.SendClosed is dropped, so the workflow goes on after an event that was not sent`
	_ = cartlib.SendClosed(ctx, "other", cartlib.Closed{})
	SendReceipt(ctx, "other", Receipt{})
	OnReceipt()
}

func endless(ctx runtime.Context) error {
	for { // want `adds a rollback for event Paid on every turn`
		if err := runtime.Select(ctx, OnPaid("p", func(runtime.Context, Paid) error { return nil })); err != nil {
			return err
		}
	}
}

// A Select returns its case's own error, so only a step's is a stored one.
func compared(ctx runtime.Context, stock StockSteps) bool {
	reserve := func(ctx runtime.Context, _ Note) error { return stock.Reserve(ctx, "lamp") }
	add := func(ctx runtime.Context, a Add) (*Price, error) { return nil, stock.Reserve(ctx, a.SKU) }
	if err := runtime.Select(ctx, OnNote(reserve), runtime.After(1, func(runtime.Context) error { return ErrIdle })); err == ErrIdle {
		return true
	}
	if _, ok := errors.AsType[net.Error](runtime.Select(ctx, OnAdd(add))); ok {
		return true
	}
	return runtime.Select(ctx, OnNote(reserve)) == ErrSoldOut // want `\[errors\]`
}

func ended(ctx runtime.Context, f *runtime.Future[int]) error {
	return runtime.Select(ctx, runtime.Done(f, func(_ runtime.Context, _ int, err error) error {
		if err == ErrSoldOut { // want `\[errors\]`
			return nil
		}
		return err
	}))
}

// A coroutine that loses a First with a Select open still handles the event that it takes.
func raced(ctx runtime.Context) error {
	listening := runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, runtime.Select(ctx, OnNote(noted)) })
	timer := runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, runtime.Sleep(ctx, 1) })
	_, _ = runtime.First(ctx, listening, timer)
	return runtime.Sleep(ctx, 1)
}

func racedBeforeASelect(ctx runtime.Context) error {
	waiting := runtime.Go(ctx, func(ctx runtime.Context) (Note, error) { return WaitForNote(ctx) })
	timer := runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, runtime.Sleep(ctx, 1) })
	_, _ = runtime.First(ctx, waiting, timer) // want `goes on to runtime.Select`
	return runtime.Select(ctx, OnNote(noted))
}
