package storage

import "time"

// Status is an instance's status. The values are stored.
type Status string

// The statuses of an instance.
const (
	Queued      Status = "queued"
	Running     Status = "running"
	Waiting     Status = "waiting"
	Paused      Status = "paused"
	Stuck       Status = "stuck"
	RollingBack Status = "rolling_back"
	Complete    Status = "complete"
	Errored     Status = "errored"
	Cancelled   Status = "cancelled"
	Terminated  Status = "terminated"
)

// Ended reports whether the status is one in which an instance takes no more events.
func (s Status) Ended() bool {
	return s == Complete || s == Errored || s == Cancelled || s == Terminated
}

// Overrides reports whether a write's status replaces one that was set by a message which the write has not seen. An
// instance that is stuck may be unable to read its messages, and must not look as if it were going on.
func (s Status) Overrides(ordered Status) bool {
	return s == Stuck && ordered != Paused && ordered != Terminated
}

// Instance is an instance's row.
type Instance struct {
	ID       string
	Workflow string
	Version  string // the only one whose workers claim it, or empty for any
	Parent   string // the id of the instance that started it, if one did
	Status   Status
	Summary

	Token int64 // chosen by the creator; tells this instance from another that had or will have its id
	Epoch int64 // 0 at creation; rises whenever the instance is claimed, taken from its owner, or reused
	Owner int64 // the id of the lease under which a worker has it, or 0

	// The history is a series of appends, numbered from 0. An append is the Data of one Write.
	Seq      int64 // how many appends there are, and so the number of the next
	RunStart int64 // the append in which the current run starts

	InboxSent int64 // the position of the last message sent; the first has position 1
	InboxSeen int64 // the position of the last message that a write has taken from the inbox

	Gate string // the gate at which it has or may have a ticket; see Gates

	Dirty  bool // it was taken from an owner that may have had attempts running, and not written since
	Losses int  // how many owners were lost since a write last reported Progress

	Created time.Time
	// Updated is the time of the last write. If that write added an append and changed nothing else, it may be early by less
	// than MaxUpdatedLag.
	Updated time.Time
}

// IsAtRest reports whether an ended instance owes nothing to others, and has nothing left to record.
func (in *Instance) IsAtRest() bool {
	return in.Owner == 0 && !in.Dirty && in.Gate == "" && in.InboxSeen == in.InboxSent
}

// MaxUpdatedLag lets a store leave an instance's row alone while its appends follow each other closely.
const MaxUpdatedLag = time.Second

// Progress says whether an instance has ended.
type Progress struct {
	ID     string
	Status Status
	// The other fields are meant for an instance that is Complete. Append number Seq-1 is the one that gave it that status, or a
	// later one. Completion is that append, or nil if it is large.
	Seq        int64
	Completion []byte
}

// MaxNote is the most bytes that Summary.Note may have.
const MaxNote = 1024

// Summary is what a list shows of an instance besides its status, so that it need not read the history.
type Summary struct {
	Rollback RollbackOutcome
	Step     string // the name of the step that is failing
	Note     string // more about the status, in a form that only the runtime reads
}

// Hold says who has an instance after a write.
type Hold uint8

const (
	// Keep leaves the instance with Write.Owner.
	Keep Hold = iota
	// Enqueue leaves it with no owner, and due now.
	Enqueue
	// ParkUntil leaves it with no owner, and due at Write.Wake.
	ParkUntil
	// Park leaves it with no owner until a message comes.
	Park
	// Retire is Park for an instance that has ended: Unfinished does not list it.
	Retire
	// Throttle is ParkUntil in the lane Write.Lane.
	Throttle
	// Refer is Throttle for a lane from ReferredTo. It holds also if there are messages that the write has not seen.
	Refer
)

// Write is one atomic change to one instance: its creation, or a change by its owner.
//
// A change applies only if Token, Epoch, Owner and Seq all match the row. This check is the fence: a worker that has
// lost an instance writes nothing to it, however long it was frozen, even if the id has since been deleted or reused.
//
// If a write leaves an instance with no owner while InboxSent is past InboxSeen, the instance is due now, whatever the
// Hold, so that no wake-up is lost.
type Write struct {
	ID    string
	Token int64
	Epoch int64
	Owner int64 // for a creation, it matters only with Keep
	Seq   int64

	Create   bool    // with Epoch and Seq 0, and Data
	Workflow string  // for Create and NewRun
	Parent   string  // for Create and Reuse
	Labels   []Label // for Create and Relabel
	// ParentRow, for a Create or a Reuse that begins a child, is the parent's row as its owner knows it. If that row has changed,
	// the write is Fenced. A worker that was frozen could otherwise create again a child that has since been deleted.
	ParentRow *Instance
	// Message, for Create and Reuse, is put in the instance's inbox by the same commit, if the write is Applied. Its ID is not
	// read, and it sets no Status.
	Message *Message

	// Data is append number Seq, of any size. A write without it changes only the row, and leaves Seq as it is.
	Data []byte
	// Retries replace those of the same series, but for those of later attempts. A write with no Data can land a second time,
	// after its successors.
	Retries Retries
	// NewRun sets RunStart to Seq, and the row's Workflow. It drops all the instance's Retries, the write's own too.
	NewRun bool
	// Reuse says that the new run of an instance with no owner is another start's. It comes with NewRun, Relabel, and a Message
	// that has a Key. Several writers may pass the same fence, so only that key shows a repeat.
	Reuse bool
	// Relabel makes Labels the only ones that the instance has.
	Relabel bool
	// Version becomes the row's.
	Version string

	// Offers are made only by a write that has Data or raises the row's InboxSeen, since any other may be a late copy. They belong
	// to the run that the row is in after the write.
	Offers []Offer
	// Recalls are about the offers of earlier writes. Their notices arrive after InboxSeen has been applied, and count in the
	// result's InboxSent.
	Recalls []Recall

	// Replies are stored with the write. Of several under one Key, in this write or in others, the first stays.
	Replies []Reply
	// DirectCall, if not empty, is the key of a call that the writer has taken straight from its sender, and that Data records.
	// The write accepts the call as Send would, as an unread event, but leaves no message. It is Yielded if the instance has had
	// that key, or if its inbox had a message before this write.
	DirectCall string
	// Claims makes a change with Data also a claim. It passes the fence if the row has no owner, and raises its Epoch. Another
	// claim may have taken that epoch, so a repeat of the write cannot be recognised, and is Fenced.
	Claims bool
	// Final makes the write give way if there is a message past InboxSeen. It is then Yielded, and writes nothing.
	Final bool
	// OutrunsEvents keeps a Final write from giving way if all those messages count as unread events. The store can tell
	// only if Consumed has every unread event that the writer has seen.
	OutrunsEvents bool

	// Status and Summary become the row's, unless a message past InboxSeen has set a status; but see Status.Overrides.
	Status Status
	Summary
	Hold Hold
	Wake time.Time // for ParkUntil, Throttle and Refer
	Lane Lane      // for Throttle and Refer

	// Gate becomes the row's. A Create or a Reuse that has one also takes a ticket there, with Priority.
	Gate     string
	Priority int

	// InboxSeen takes the messages up to this position from the inbox.
	InboxSeen int64
	// Consumed is subtracted from the instance's count of unread events. Only a write with Data has it.
	Consumed int
	// Progress sets Losses to zero.
	Progress bool
	// KeepsDirty is for a writer that has not dealt with what a lost owner has left. Every other write clears Dirty.
	KeepsDirty bool
}

// Retries holds, by RetryKey, the latest failure of each series of attempts that the history does not
// record one by one. A value may have any size. One that is read is nil if a part of it is missing.
type Retries map[int64][]byte

// attemptBits is how many of a retry key's low bits hold the attempt.
const attemptBits = 32

// RetryKey returns the key of an attempt's failure in a series whose number the writer chooses.
func RetryKey(series, attempt int) int64 { return int64(series)<<attemptBits | int64(attempt) }

// FirstRetryKey returns the least key of the series that has the given one.
func FirstRetryKey(key int64) int64 { return key >> attemptBits << attemptBits }

// WriteStatus is what became of a Write.
type WriteStatus uint8

const (
	// Applied means that the write is durable.
	Applied WriteStatus = iota + 1
	// Repeated means that an earlier call made this write. For a creation, the row has its Token. For a change, the row
	// has its Token, and append number Seq was written in its Epoch. For a Reuse, the instance has had its message's Key.
	Repeated
	// Exists means that a creation found an instance with another Token.
	Exists
	// Fenced means that the writer does not own the instance, or that there is no such instance.
	Fenced
	// Yielded means that a Final write found an unseen message, or that a DirectCall was not accepted.
	Yielded
	// Blocked means that the row is locked. Nothing was written; try again.
	Blocked
)

// Result is the answer to one Write.
type Result struct {
	Status WriteStatus
	// InboxSent is the row's, for Applied, Repeated and Yielded.
	InboxSent int64
	// First, for Exists, is append number 0 of the instance that has the id.
	First []byte
	// Current, for Exists in the application's transaction, is append number RunStart, unless that is 0. The transaction itself
	// may have written it, and then no other reading would find it.
	Current []byte
}

// Message is something sent to an instance.
type Message struct {
	ID   string
	Data []byte // of any size

	// Key, if not empty, is an idempotency key: the instance takes one message with this key, until the key expires.
	// That of a call is from CallKey.
	Key string
	// KeepsKey keeps the Key from ever expiring.
	KeepsKey bool
	// MaxUnread, if positive, makes the message count as an unread event, and refuses it if there are that many already.
	MaxUnread int
	// OnlyFor, unless it is the zero value, is the one run that may take the message. A try that lands late can then not reach a
	// later run, after its sender has been told that the instance had ended or did not exist.
	OnlyFor RunID
	// OnlyWhile, unless it is nil, is how the instance must stand. Otherwise the message is refused with ErrChanged.
	OnlyWhile *Standing
	// Reopen lets the message reach an instance that has ended.
	Reopen bool
	// StartsRollback says that the message tells the instance to roll back or to stop, and so moves it to a more urgent lane. Like
	// a message with a Status, it is an order: the row keeps its status until a write has seen it.
	StartsRollback bool
	// MoveTo, if not empty, becomes the Version of a row that has no owner.
	MoveTo string
	// Report is nil unless the message is about an offer.
	Report *Report
	// Status, if not empty, becomes the row's at once, and stays until a write has seen the message. It clears the
	// row's Rollback. A Terminated row keeps its status, unless the message Revives it.
	Status  Status
	Revives bool
}

// RunID tells a run from all others that an id has had or will have.
type RunID struct{ Token, Start int64 }

// CurrentRun returns the run that the row is in.
func (in *Instance) CurrentRun() RunID { return RunID{in.Token, in.RunStart} }

// IsFor reports whether the instance's current run may take the message.
func (m *Message) IsFor(in *Instance) bool {
	return m.OnlyFor == RunID{} || m.OnlyFor == in.CurrentRun()
}

// Standing is what an operator goes by in choosing an action. It stays the same while an instance merely makes progress.
type Standing struct {
	Run RunID
	// Status is Running also for an instance that is queued or waiting.
	Status Status
	// Rollback and Step are the summary's. Step is empty while the Status is Running or Paused.
	Rollback RollbackOutcome
	Step     string
	// Messages is how many an instance that has ended has had. Only a message can change its effects, and that need not show otherwise.
	Messages int64
}

// Standing returns how the instance stands.
func (in *Instance) Standing() Standing {
	switch in.Status {
	case Queued, Running, Waiting:
		return Standing{Run: in.CurrentRun(), Status: Running}
	case Paused:
		return Standing{Run: in.CurrentRun(), Status: Paused}
	}
	s := Standing{Run: in.CurrentRun(), Status: in.Status, Rollback: in.Rollback, Step: in.Step}
	if in.Status.Ended() {
		s.Messages = in.InboxSent
	}
	return s
}

// Suits reports whether the instance stands as the message requires.
func (m *Message) Suits(in *Instance) bool {
	return m.OnlyWhile == nil || *m.OnlyWhile == in.Standing()
}

// SetsStatusOf reports whether the message's Status becomes the instance's.
func (m *Message) SetsStatusOf(in *Instance) bool {
	return m.Status != "" && (in.Status != Terminated || m.Revives)
}

// Received is a message in an inbox.
type Received struct {
	Position int64
	Sent     time.Time
	Data     []byte
}
