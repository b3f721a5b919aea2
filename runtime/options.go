package runtime

import (
	"database/sql"
	"maps"
	"time"

	"github.com/sagagen/saga/internal/option"
)

// StartOption is an option for starting an instance.
type StartOption interface{ option.Start }

// SendOption is an option for sending an event.
type SendOption interface{ option.Send }

// StepOption overrides a step's directive for one call. It does not touch the policy of the step's rollback.
type StepOption interface{ option.Step }

// WaitOption is an option for waiting for an event.
type WaitOption interface{ option.Wait }

// ChildOption is an option for running a child workflow.
type ChildOption interface{ option.Child }

// IDOption is the option that WithID returns.
type IDOption interface {
	StartOption
	SendOption
	ChildOption
}

// MetadataOption is the option that WithMetadata returns.
type MetadataOption interface {
	StartOption
	ChildOption
}

// TxOption is the option that InTx returns.
type TxOption interface {
	StartOption
	SendOption
}

// TimeoutOption is the option that Timeout returns.
type TimeoutOption interface {
	StepOption
	WaitOption
}

// WithID gives an instance its id, which makes the start safe to repeat. If the workflow has reuse=, that holds only until
// the instance has ended. Given to a send, it makes that safe to repeat: an instance takes one event with each id, unless
// WithEventIDRetention has it forget. An id has 1 to 255 bytes.
func WithID(id string) IDOption { return option.ID(id) }

// WithMetadata attaches values to an instance, for its steps to read and its children to inherit. A codec does not
// cover them. Admin.List finds instances by them, except by keys that begin with "saga.".
func WithMetadata(metadata map[string]string) MetadataOption {
	return option.Metadata(maps.Clone(metadata))
}

// StartAt keeps an instance queued until t.
func StartAt(t time.Time) StartOption { return option.At{Time: t} }

// WithConcurrencyKey makes the workflow's concurrency limit count only the instances that have this key, such as an
// account. With concurrency=1, those of one priority run strictly in the order of their starts. A key has 1 to 255
// bytes, and a codec does not cover it. A workflow with key= takes the key from its input, and refuses any other.
func WithConcurrencyKey(key string) StartOption { return option.ConcurrencyKey(key) }

// WithPriority puts an instance ahead of those with a lower priority that wait in the same line: under a concurrency
// limit, or a rate of up to 50 a second. The default is 0.
func WithPriority(priority int) StartOption { return option.Priority(priority) }

// InTx makes a start or a send part of the application's own MySQL transaction, on the store's database: it exists if
// and only if tx commits. After an error other than this package's sentinels, roll tx back.
func InTx(tx *sql.Tx) TxOption { return option.Tx{Tx: tx} }

// Detached starts a child that its parent neither waits for nor undoes. Execute returns the zero result as soon as the
// child exists.
func Detached() ChildOption { return option.Detached{} }

// Timeout limits each attempt at a step, or a wait for an event. If d is not positive, the time is up at once.
func Timeout(d time.Duration) TimeoutOption { return option.Timeout(d) }

// Deadline limits all attempts at a step, with the waits between them. If d is not positive, the first attempt's time is up
// at once.
func Deadline(d time.Duration) StepOption { return option.Deadline(d) }

// OnQueue sends one call of a step to the workers that serve the named queue, and its rollback too. The step waits until one of
// them takes it, which uses up neither a timeout nor a retry. A name that is empty, or has a space or a comma, fails the call with
// ErrInvalid.
func OnQueue(name string) StepOption { return option.Queue(name) }

// HeartbeatTimeout limits how long an attempt may go without calling Heartbeat. If d is not positive, there is no limit.
func HeartbeatTimeout(d time.Duration) StepOption { return option.HeartbeatTimeout(d) }

// Unlimited makes Retries go on until the step succeeds or the workflow is cancelled.
const Unlimited = -1

// Retries sets how many attempts may follow the first.
func Retries(n int) StepOption { return option.Retries(n) }

// Delay sets the wait before the first retry, from which the later ones grow. It raises the cap on waits if need be.
func Delay(d time.Duration) StepOption { return option.Delay(d) }

// MaxDelay caps the wait between attempts.
func MaxDelay(d time.Duration) StepOption { return option.MaxDelay(d) }
