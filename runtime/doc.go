// Package runtime runs durable workflows whose steps carry their own undo. It is what applications import; the code
// that sagagen generates gives it types.
//
// Outside a workflow, a [Worker] runs instances, a [Client] starts them and waits for their results, and an [Admin] is
// the operator's. Inside a step or a rollback, [Step] says which attempt is running. Inside a workflow, everything takes
// a [Context].
//
// A step's body runs at least once, and may run again after a crash: pass [StepInfo.IdempotencyKey] to whatever it
// calls. A workflow's function is replayed from its history, so it must be deterministic, and leave all I/O to steps.
//
// The package needs only the standard library, and knows no database.
package runtime
