package sagatest_test

import (
	"testing"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/runtime/sagatest/internal/bank"
)

// A parent can still undo a child that has completed.
func TestReplayOfACompletedChildNeedsItsRollbacks(t *testing.T) {
	var exported []byte
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		deployed.register(bank.New())(env.Worker())
		must(t, env.Do(func(ctx runtime.Context) error { return child(ctx, &gen.Workflow{Name: "W"}, runtime.WithID("child")) }))
		var err error
		exported, err = env.Admin().Export(t.Context(), "child")
		must(t, err)
	})
	must(t, sagatest.Replay(exported, deployed.register(nil)))
	wantError(t, sagatest.Replay(exported, version{calls: deployed.calls, without: 2}.register(nil)), "no handler for Bank.Refund")
}
