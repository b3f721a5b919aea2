package runtime_test

import (
	"context"
	"fmt"
	"time"

	"github.com/sagagen/saga/examples/shop"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
	"github.com/sagagen/saga/store"
)

func ExampleWithConcurrencyKey() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		w := runtime.NewWorker(st, runtime.WithStepConcurrency("Shop.Charge", 8), runtime.WithStepRate("Shop.Refund", 50, time.Second))
		shop.RegisterBill(w, shop.Shop{})
		defer shop.Work(ctx, w)()

		bills := shop.NewBillClient(w.Client())
		for _, dollars := range []int{10, 20} {
			if _, err := bills.Start(ctx, dollars, runtime.WithConcurrencyKey("alice")); err != nil {
				return err
			}
		}
		return bills.Execute(ctx, 30, runtime.WithConcurrencyKey("alice"))
	})
	// Output:
	// charge 10
	// charge 20
	// charge 30
}

func ExampleSchedule() {
	shop.WithStore(func(ctx context.Context, st *store.Store) error {
		w := runtime.NewWorker(st)
		shop.RegisterBill(w, shop.Shop{})
		rent := runtime.Schedule{Name: "rent", When: cron.At("30 2 1 * *", "Europe/Berlin"), Missed: runtime.MissedAll, MaxMissed: 12}
		if err := shop.ScheduleBill(w, rent, 40); err != nil {
			return err
		}

		fmt.Println(shop.ScheduleBill(w, runtime.Schedule{Name: "tips", When: cron.At("0 25 * * *", "UTC")}, 1))
		return nil
	})
	// Output:
	// saga: invalid argument: the schedule "tips" of Bill: the cron expression "0 25 * * *": end of range (25) above maximum (23): 25
}
