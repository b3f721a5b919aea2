package history

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"
)

// ErrDamaged is wrapped by the error for bytes that no version of saga, and no codec, could read.
var ErrDamaged = errors.New("it is damaged")

// Decode adds the events of one append to events. Their payloads may share memory with data. With ErrSealed the events
// are added with no payloads and a stand-in for each error; with any other error none is added.
func Decode(events []Event, data []byte, codecs []Codec) ([]Event, error) {
	if len(data) == 0 {
		return events, fmt.Errorf("%w: it is missing or incomplete", ErrDamaged)
	}
	end := len(data) - crc32.Size
	if end < 1 || crc32.Checksum(data[:end], crcTable) != binary.LittleEndian.Uint32(data[end:]) {
		return events, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	if data[0] != formatVersion {
		return events, fmt.Errorf("it has format version %d, and this program reads version %d: %w", data[0], formatVersion, ErrNewer)
	}
	r := reader{data: data[1:end]}
	applied := make([]string, r.count())
	for i := range applied {
		applied[i] = r.string()
	}
	old := len(events)
	var last int64
	for n := r.count(); n > 0 && r.err == nil; n-- {
		events = append(events, Event{})
		last = r.event(&events[len(events)-1], last)
	}
	if r.err != nil {
		return events[:old], r.err
	}
	secrets, err := unseal(r.data, applied, codecs)
	if err != nil {
		for i := old; i < len(events); i++ {
			events[i].Payload, events[i].Stamp = nil, ""
			if events[i].Err != nil {
				events[i].Err = &Error{Message: "(an error that only its codec can read)"}
			}
		}
		return events, fmt.Errorf("%w: %w", ErrSealed, err)
	}
	r = reader{data: secrets}
	if !r.secrets(events[old:]) {
		return events[:old], ErrDamaged
	}
	return events, nil
}

func unseal(data []byte, applied []string, codecs []Codec) ([]byte, error) {
	for _, name := range slices.Backward(applied) {
		i := slices.IndexFunc(codecs, func(c Codec) bool { return c.Name() == name })
		if i < 0 {
			return nil, fmt.Errorf("they were written with the codec %q; pass it to WithCodec", name)
		}
		var err error
		if data, err = callCodec(codecs[i].Decode, data); err != nil {
			return nil, fmt.Errorf("codec %s: %w", name, err)
		}
	}
	return data, nil
}

// reader decodes what a writer has encoded. It keeps its first error, and returns zero values from then on.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	r.data, r.err = nil, cmp.Or(r.err, err)
}

func (r *reader) uint() int {
	n, size := binary.Uvarint(r.data)
	if size <= 0 || n > math.MaxInt32 {
		r.fail(ErrDamaged)
		return 0
	}
	r.data = r.data[size:]
	return int(n)
}

func (r *reader) int() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.fail(ErrDamaged)
		return 0
	}
	r.data = r.data[size:]
	return n
}

// count reads the length of a list. Each element takes at least a byte, so a length beyond the data's is damage.
func (r *reader) count() int {
	n := r.uint()
	if n > len(r.data) {
		r.fail(ErrDamaged)
		return 0
	}
	return n
}

func (r *reader) bytes() []byte {
	n := r.count()
	b := r.data[:n:n]
	r.data = r.data[n:]
	return b
}

func (r *reader) string() string { return string(r.bytes()) }

func (r *reader) policy() Policy {
	return Policy{
		Retries: int(r.int()), Delay: time.Duration(r.int()), Backoff: Backoff(r.uint()), MaxDelay: time.Duration(r.int()),
		Jitter: float64(r.uint()) / 1e6, Timeout: time.Duration(r.int()),
	}
}

// stampToFill is an event's Stamp until the real one has been read from the secrets.
const stampToFill = "?"

// event reads one event, and returns its time. The secrets come later in the append, so an event that has a payload, an
// error or a stamp gets a placeholder for each, which [reader.secrets] replaces.
func (r *reader) event(e *Event, last int64) int64 {
	kind, mask, at := r.uint(), r.uint(), last+r.int()
	e.Kind, e.Time = Kind(kind), time.UnixMicro(at).UTC()
	if _, known := kindNames[e.Kind]; r.err == nil && (!known || kind > math.MaxUint8 || mask&^knownFields != 0) {
		r.fail(fmt.Errorf("it has an event (kind %d) from a newer version: %w", kind, ErrNewer))
	}
	for rest := mask; rest != 0 && r.err == nil; rest &= rest - 1 {
		switch rest & -rest { // the lowest bit that is left
		case hasOp:
			e.Op = r.uint()
		case hasPayload:
			e.Payload = Payload{}
		case hasAttempt:
			e.Attempt = r.uint()
		case hasName:
			e.Name = r.string()
		case hasPolicy:
			e.Policy = r.policy()
		case hasUndo:
			e.Undo, e.UndoPolicy = r.string(), r.policy()
		case hasErr:
			e.Err = new(Error)
		case hasN:
			e.N = r.uint()
		case hasFlags:
			e.Flags = Flags(r.uint())
		case hasDue:
			e.Due = time.UnixMicro(at + r.int()).UTC()
		case hasKey:
			e.Key = r.string()
		case hasOps:
			e.Ops = make([]int, r.count())
			for i := range e.Ops {
				e.Ops[i] = r.uint()
			}
		case hasInstance:
			e.Instance = r.string()
		case hasLink:
			e.Link = r.string()
		case hasConcurrencyKey:
			e.ConcurrencyKey, e.Priority = r.string(), int(r.int())
		case hasStamp:
			e.Stamp = stampToFill
		case hasPackage:
			e.Package = r.string()
		case hasAcceptance:
			e.Accepted = Acceptance{Workflow: r.string(), Shape: r.string()}
		case hasCall:
			e.Call = r.string()
		case hasHeartbeatsAndDeadlines:
			for _, p := range [...]*Policy{&e.Policy, &e.UndoPolicy} {
				p.Heartbeat, p.Deadline = time.Duration(r.int()), time.Duration(r.int())
			}
		case hasTimeLeft:
			e.TimeLeft = time.Duration(r.int())
		case hasOrigin:
			e.Origin = r.int()
		case hasQueue:
			e.Queue = r.string()
		case hasVersion:
			e.Version = r.string()
		case hasOrder:
			e.Order = &Order{By: r.string(), Pace: time.Duration(r.int())}
		case hasMetadata:
			for n := r.count(); n > 0; n-- {
				put(&e.Metadata, r.string(), r.string())
			}
		}
	}
	return at
}

func (r *reader) secrets(events []Event) bool {
	for i := range events {
		e := &events[i]
		if e.Payload != nil {
			e.Payload = r.bytes()
		}
		if e.Err != nil && json.Unmarshal(r.bytes(), e.Err) != nil {
			return false
		}
		if e.Stamp == stampToFill {
			e.Stamp = r.string()
		}
		if e.Order != nil {
			e.Order.Reason = r.string()
		}
	}
	return r.err == nil && len(r.data) == 0
}

// DecodeRun returns the events of the last run in the appends, the first of which has number first. It reads all that
// it can, and returns the first error. ErrSealed loses no events, so it is returned only if there is no other error.
func DecodeRun(appends [][]byte, first int64, codecs []Codec) (events []Event, err error) {
	events = make([]Event, 0, 2*len(appends)+2)
	for i, data := range appends {
		var failure error
		events, failure = Decode(events, data, codecs)
		if failure != nil && (err == nil || errors.Is(err, ErrSealed) && !errors.Is(failure, ErrSealed)) {
			err = fmt.Errorf("history row %d cannot be used: %w", first+int64(i), failure)
		}
		if i == 0 { // the append that starts a run also ends the one before
			events = lastRun(events)
		}
	}
	return events, err
}

// lastRun drops the events before the last WorkflowStarted.
func lastRun(events []Event) []Event {
	for i := range slices.Backward(events) {
		if events[i].Kind == WorkflowStarted {
			return events[i:]
		}
	}
	return events
}
