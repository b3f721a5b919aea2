// Package cartlib declares a call, an event and a state for another package's workflows.
package cartlib

import "github.com/sagagen/saga/runtime"

type Total struct{ Cents int }

//saga:event reply=Total
type Quote struct{}

//saga:event
type Closed struct{}

func Closing() runtime.Case {
	return OnClosed(func(runtime.Context, Closed) error { return nil })
}

//saga:workflow state=Total
func Sum(ctx runtime.Context) error {
	Reset(ctx)
	return nil
}

func Reset(ctx runtime.Context) { PublishTotal(ctx, Total{}) }
