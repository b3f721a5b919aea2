package broker

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"time"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/remote"
)

// ticket is what a worker shows in each call about an attempt. Tickets outlive deployments: add fields, and never rename one.
//
// Its checksum finds accidents, and is no signature. So nothing in it is trusted that the store can say: the caller must be allowed
// the queue on which the attempt really is, and the store checks the holder.
type ticket struct {
	Instance []byte          `json:"instance"` // an id need not be UTF-8
	Offer    history.OfferID `json:"offer"`
	Holder   int64           `json:"holder"`
	// Lease is the term that the claim has asked for.
	Lease  time.Duration `json:"lease"`
	Worker Worker        `json:"worker"`
	// OutputShape is for a result that comes late, when the offer that had the shape is gone.
	OutputShape json.RawMessage `json:"output,omitempty"`
}

func (t *ticket) String() string {
	data, _ := json.Marshal(t) // cannot fail: the shape has been parsed, and the rest is plain data
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// readTicket returns the ticket if it is well formed, and is for the caller's queues.
func readTicket(c *Caller, text string) (*ticket, error) {
	if text == "" {
		return nil, invalid("the ticket is missing")
	}
	var t ticket
	data, err := base64.RawURLEncoding.DecodeString(text)
	end := len(data) - crc32.Size
	isIntact := err == nil && end > 0 && crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
	if !isIntact || json.Unmarshal(data[:end], &t) != nil || !t.isPossible() {
		return nil, invalid("the ticket is not one that a claim has returned; send it back unchanged")
	}
	// The worker's other queues are only for the roster. Its token may have lost one since the claim.
	t.Worker.Queues = slices.DeleteFunc(t.Worker.Queues, func(queue string) bool { return c.checkQueues(queue) != nil })
	return &t, c.checkQueues(t.Offer.Queue)
}

// isPossible refuses, among others, a ticket that names a Go worker's lease as its holder.
func (t *ticket) isPossible() bool {
	return t.Holder < 0 && history.CheckName("", string(t.Instance)) == nil && checkLease(t.Lease) == nil && t.Worker.check() == nil &&
		t.Offer.Op > 0 && t.Offer.Attempt > 0 && t.Offer.Round >= 0
}

func (t *ticket) claim() remote.Claim {
	return remote.Claim{Instance: string(t.Instance), Key: t.Offer.Key(), Holder: t.Holder, ID: t.Offer}
}

// digest names a list of plain data.
func digest(parts ...any) [sha256.Size]byte {
	data, _ := json.Marshal(parts) // cannot fail: any raw JSON in it has come from the encoder
	return sha256.Sum256(data)
}
