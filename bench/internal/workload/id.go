package workload

import (
	"math/rand/v2"
	"strconv"
	"time"
)

// NewID returns an id with the shape of those that saga makes: the time, and then 16 random characters. Ids that are in
// the order of time keep a table's recent rows together, so every system gets them.
func NewID(t time.Time) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	id := append(strconv.AppendInt(make([]byte, 0, 32), t.UnixMilli(), 36), '-')
	for range 16 {
		id = append(id, alphabet[rand.IntN(len(alphabet))])
	}
	return string(id)
}
