package rig

import (
	"github.com/sagagen/saga/internal/option"
	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/worker"
	"github.com/sagagen/saga/internal/worker/residency"
	"github.com/sagagen/saga/runtime"
)

// Evicting returns an option that, if it is on, has a worker replay every instance after every turn that adds to its history.
// The instance leaves memory if it can, and otherwise rebuilds its coroutines where it is.
func Evicting(on bool) runtime.WorkerOption {
	return option.Setting(func(c *worker.Config) {
		if on {
			c.Residency = evictAfterEveryTurn
		}
	})
}

func evictAfterEveryTurn(f residency.Facts) residency.Decision {
	if !f.HasNewEvents || f.RunsOnce {
		return residency.Decide(f)
	}
	if residency.MustStay(f) {
		return residency.Decision{Hold: storage.Keep, Replay: true}
	}
	return residency.Leave(f)
}
