package storage

import (
	"context"
	"strings"
)

// callPrefix begins the Key of a message whose sender waits for a reply, and of no other.
const callPrefix = "\x00call:"

// CallKey returns the message key of the call that has the given id.
func CallKey(id string) string { return callPrefix + id }

// IsCallKey reports whether a message key is one that CallKey returns. Such a key expires only with its reply, so a call
// is recognised for however long it waits for one.
func IsCallKey(key string) bool { return strings.HasPrefix(key, callPrefix) }

// Reply answers the message that had the Key.
type Reply struct {
	Key  string
	Data []byte // of any size, but not empty
}

// Call names a message whose sender waits for a reply.
type Call struct {
	ID  string // of the instance
	Key string
}

// Calls reads the replies that writes have stored. A reply outlasts its run. It goes when its instance is deleted, or when
// it expires.
type Calls interface {
	// Replies says what has become of each of the calls. No call may be given twice. For the key of any other message, the state
	// says only whether that is Unknown.
	Replies(ctx context.Context, calls []Call) ([]CallProgress, error)
}

// CallProgress is what had become of a call at one moment.
type CallProgress struct {
	State CallState
	// Reply is the Data of the reply to a call that is Replied. It is nil if a part of that is missing.
	Reply []byte
}

// CallState says whether a call has a reply, or may still get one.
type CallState uint8

const (
	// Unknown means that no instance has the call's key: the instance has been deleted, the key has expired, or the call
	// was never accepted.
	Unknown CallState = iota
	// Pending means that a reply may still come.
	Pending
	// Replied means that the call has a reply.
	Replied
	// Abandoned means that the call has no reply, and that its instance has ended, has no owner, and has read its inbox.
	Abandoned
)

// StateOfUnansweredCall returns the state of a call that the instance has accepted and not replied to. The status alone
// does not tell, because a termination sets it before the owner's last write.
func (in *Instance) StateOfUnansweredCall() CallState {
	if in.Status.Ended() && in.Owner == 0 && in.InboxSeen == in.InboxSent {
		return Abandoned
	}
	return Pending
}
