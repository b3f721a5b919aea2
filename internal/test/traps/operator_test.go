package traps

import (
	"testing"
	"time"

	"github.com/sagagen/saga/runtime"
)

func TestTerminateUndoesNothing(t *testing.T) {
	chargeAndWait := func(ctx runtime.Context, shop Shop) error {
		if err := charge(ctx, shop); err != nil {
			return err
		}
		return runtime.Sleep(ctx, time.Hour)
	}
	try(t, "it keeps the charge", chargeAndWait, func(t trial) {
		order := t.start()
		time.Sleep(time.Minute)
		t.must(t.env.Admin().Terminate(t.Context(), order.ID()))
		t.await(order)
	}, books{takings: price})
	try(t, "Cancel refunds it", chargeAndWait, cancelAfter(time.Minute), books{})
}

func TestRestartRepeatsWhatWasCommitted(t *testing.T) {
	sellAndMail := func(ctx runtime.Context, shop Shop) error {
		if err := sell(ctx, shop); err != nil {
			return err
		}
		return shop.Mail(ctx, "thank you")
	}
	restartAfterAnOutage := func(opts ...runtime.RestartOption) func(trial) {
		return func(t trial) {
			t.silence(mailer, time.Hour)
			order := t.start()
			t.await(order)
			time.Sleep(time.Hour)
			t.must(t.env.Admin().Restart(t.Context(), order.ID(), opts...))
			t.must(order.Result(t.Context()))
		}
	}
	try(t, "from the top it sells twice", sellAndMail, restartAfterAnOutage(), books{2 * price, 2})
	try(t, "from the step that failed it sells once", sellAndMail, restartAfterAnOutage(runtime.FromStep("Services.Mail", 1)), books{price, 1})
}
