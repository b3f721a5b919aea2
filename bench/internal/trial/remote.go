package trial

import (
	"context"
	"errors"

	"github.com/sagagen/saga/bench/internal/workload"
)

type ready struct{}

// Remote opens a system whose worker is a second process, which plays workerRole. That role must be a RemoteWorker.
// connect returns what the clients call, in this process.
func Remote(workerRole string, connect func(context.Context, Spec) (workload.Execute, error)) Open {
	return func(ctx context.Context, spec Spec) (System, error) {
		worker, err := Start(ctx, Self, workerRole, spec)
		if err != nil {
			return System{}, err
		}
		if err := worker.Receive(new(ready)); err != nil {
			return System{}, err
		}
		verify := func(results []int) error {
			if err := worker.Send(results); err != nil {
				return err
			}
			return worker.Wait()
		}
		execute, err := connect(ctx, spec)
		return System{Execute: execute, Verify: verify}, err
	}
}

// RemoteWorker returns the role that works until it is told the clients' counts of results, and fails if the system's
// ledger disagrees.
func RemoteWorker(open Open) Role {
	return func(ctx context.Context, spec Spec, parent Peer) error {
		system, err := open(ctx, spec)
		if err != nil {
			return err
		}
		stopProfile, err := Profile(spec, "-worker")
		if err != nil {
			return err
		}
		if err := parent.Send(ready{}); err != nil {
			return err
		}
		var results []int
		if err := parent.Receive(&results); err != nil {
			return err
		}
		return errors.Join(stopProfile(), system.Verify(results))
	}
}
