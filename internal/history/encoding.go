package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"sync"
)

// An append is the events of one write, encoded as one row of a history. It has, in order:
//
//	version    one byte
//	codecs     a count, then the name of each codec that was applied to the secrets, first applied first
//	events     a count, then for each: its kind, a mask of the fields that it has, its time, and those fields in the mask's order
//	secrets    the payloads, errors, stamps and reasons of those events, in the same order
//	checksum   CRC-32C of all before it, 4 bytes, little-endian
//
// Numbers are varints, and strings have their length before them. Keeping the secrets apart lets an operator with no
// key see what happened, though not with which values.
const formatVersion = 1

// The bits of an event's mask.
const (
	hasOp = 1 << iota
	hasPayload
	hasAttempt
	hasName
	hasPolicy
	hasUndo
	hasErr
	hasN
	hasFlags
	hasDue
	hasKey
	hasOps
	hasInstance
	hasLink
	hasMetadata
	hasConcurrencyKey
	// The rest were added later, under the same formatVersion. A program that does not know a bit refuses the append,
	// and asks for an upgrade.
	hasStamp
	hasPackage
	hasAcceptance
	hasCall
	hasHeartbeatsAndDeadlines // of both policies
	hasTimeLeft
	hasOrigin
	hasQueue
	hasVersion
	hasOrder
	knownFields = 1<<iota - 1
)

var crcTable = crc32.MakeTable(crc32.Castagnoli)

// Codec transforms the secrets of an append, which are its payloads, stamps and errors, on their way to and from the store.
type Codec interface {
	Name() string
	Encode(data []byte) ([]byte, error)
	Decode(data []byte) ([]byte, error)
}

// ErrSealed says that an append's secrets could not be read. Decode returns the events without them all the same.
var ErrSealed = errors.New("its payloads cannot be read")

// ErrNewer says that a later version of saga wrote something that this one cannot use. Nothing is damaged.
var ErrNewer = errors.New("upgrade saga")

// Encode returns events as one append. Only a codec can make it fail.
func Encode(events []Event, codecs []Codec) ([]byte, error) {
	return EncodeEach(Each(nil, events), codecs)
}

// Each adds a pointer to each of the events to list.
func Each(list []*Event, events []Event) []*Event {
	for i := range events {
		list = append(list, &events[i])
	}
	return list
}

// draft holds the parts of an append while they are being encoded.
type draft struct{ head, body, secrets writer }

var drafts = sync.Pool{New: func() any { return new(draft) }}

// EncodeEach is Encode for events that are not in one slice.
func EncodeEach(events []*Event, codecs []Codec) ([]byte, error) {
	d := drafts.Get().(*draft)
	defer drafts.Put(d)
	d.body, d.secrets = d.body[:0], d.secrets[:0]
	d.body.uint(len(events))
	var last int64
	for _, e := range events {
		last = d.body.event(e, last, &d.secrets)
	}
	secrets := d.secrets
	if len(secrets) == 0 {
		codecs = nil
	} else if len(codecs) > 0 {
		d.secrets = nil // a codec may keep what it is given
	}
	d.head = append(d.head[:0], formatVersion)
	d.head.uint(len(codecs))
	for _, c := range codecs {
		var err error
		if secrets, err = callCodec(c.Encode, secrets); err != nil {
			return nil, fmt.Errorf("codec %s: %w", c.Name(), err)
		}
		d.head.string(c.Name())
	}
	out := make([]byte, 0, len(d.head)+len(d.body)+len(secrets)+crc32.Size)
	out = append(append(append(out, d.head...), d.body...), secrets...)
	return binary.LittleEndian.AppendUint32(out, crc32.Checksum(out, crcTable)), nil
}

// callCodec turns a panic in a user's codec into an error.
func callCodec(f func([]byte) ([]byte, error), data []byte) (out []byte, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return f(data)
}

type writer []byte

func (w *writer) uint(n int)  { *w = binary.AppendUvarint(*w, uint64(n)) }
func (w *writer) int(n int64) { *w = binary.AppendVarint(*w, n) }

func (w *writer) string(s string) { w.bytes([]byte(s)) }

func (w *writer) bytes(b []byte) {
	w.uint(len(b))
	*w = append(*w, b...)
}

func (w *writer) policy(p Policy) {
	w.int(int64(p.Retries))
	w.int(int64(p.Delay))
	w.uint(int(p.Backoff))
	w.int(int64(p.MaxDelay))
	w.uint(int(math.Round(p.Jitter * 1e6)))
	w.int(int64(p.Timeout))
}

// fieldsOf returns an event's mask. The conditions are in the order of the bits.
func fieldsOf(e *Event) (mask int) {
	for i, has := range [...]bool{
		e.Op != 0, e.Payload != nil, e.Attempt != 0, e.Name != "", e.Policy != Policy{}, e.Undo != "", e.Err != nil,
		e.N != 0, e.Flags != 0, !e.Due.IsZero(), e.Key != "", e.Ops != nil, e.Instance != "", e.Link != "",
		len(e.Metadata) > 0, e.ConcurrencyKey != "" || e.Priority != 0, e.Stamp != "", e.Package != "", e.Accepted != Acceptance{},
		e.Call != "", e.Policy.hasHeartbeatOrDeadline() || e.UndoPolicy.hasHeartbeatOrDeadline(), e.TimeLeft != 0,
		e.Origin != 0, e.Queue != "", e.Version != "", e.Order != nil,
	} {
		if has {
			mask |= 1 << i
		}
	}
	return mask
}

// event writes e. Its time is stored as the microseconds since last, the time of the event before. It returns e's own
// time, to be the next event's last.
func (w *writer) event(e *Event, last int64, secrets *writer) int64 {
	mask, at := fieldsOf(e), e.Time.UnixMicro()
	w.uint(int(e.Kind))
	w.uint(mask)
	w.int(at - last)
	for rest := mask; rest != 0; rest &= rest - 1 {
		switch rest & -rest { // the lowest bit that is left
		case hasOp:
			w.uint(e.Op)
		case hasPayload:
			secrets.bytes(e.Payload)
		case hasAttempt:
			w.uint(e.Attempt)
		case hasName:
			w.string(e.Name)
		case hasPolicy:
			w.policy(e.Policy)
		case hasUndo:
			w.string(e.Undo)
			w.policy(e.UndoPolicy)
		case hasErr:
			secrets.bytes(e.Err.encode())
		case hasN:
			w.uint(e.N)
		case hasFlags:
			w.uint(int(e.Flags))
		case hasDue:
			w.int(e.Due.UnixMicro() - at)
		case hasKey:
			w.string(e.Key)
		case hasOps:
			w.uint(len(e.Ops))
			for _, op := range e.Ops {
				w.uint(op)
			}
		case hasInstance:
			w.string(e.Instance)
		case hasLink:
			w.string(e.Link)
		case hasConcurrencyKey:
			w.string(e.ConcurrencyKey)
			w.int(int64(e.Priority))
		case hasStamp:
			secrets.string(e.Stamp)
		case hasPackage:
			w.string(e.Package)
		case hasAcceptance:
			w.string(e.Accepted.Workflow)
			w.string(e.Accepted.Shape)
		case hasCall:
			w.string(e.Call)
		case hasHeartbeatsAndDeadlines:
			for _, p := range [...]*Policy{&e.Policy, &e.UndoPolicy} {
				w.int(int64(p.Heartbeat))
				w.int(int64(p.Deadline))
			}
		case hasTimeLeft:
			w.int(int64(e.TimeLeft))
		case hasOrigin:
			w.int(e.Origin)
		case hasQueue:
			w.string(e.Queue)
		case hasVersion:
			w.string(e.Version)
		case hasOrder:
			w.string(e.Order.By)
			w.int(int64(e.Order.Pace))
			secrets.string(e.Order.Reason)
		case hasMetadata:
			w.uint(len(e.Metadata))
			for _, key := range slices.Sorted(maps.Keys(e.Metadata)) {
				w.string(key)
				w.string(e.Metadata[key])
			}
		}
	}
	return at
}
