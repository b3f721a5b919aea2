package history

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/sagagen/saga/internal/linked"
	"github.com/sagagen/saga/internal/payload"
)

// sentinels are the errors that every Is method is asked about when its error is captured. Only capturing reads them, so
// what a stored error answers does not depend on which of them the reader has.
var sentinels = struct {
	sync.Mutex
	list []error
}{list: []error{io.EOF, io.ErrUnexpectedEOF}}

// AddSentinels adds to the errors that Is methods are asked about. Packages call it as they are initialized.
func AddSentinels(errs ...error) {
	sentinels.Lock()
	defer sentinels.Unlock()
	sentinels.list = append(sentinels.list, errs...)
}

// candidates returns what an error's Is method might match: the errors that it holds, and the sentinels.
func candidates(err error) []error {
	var held heldErrors
	held.search(reflect.ValueOf(err), 0)
	sentinels.Lock()
	defer sentinels.Unlock()
	return slices.Concat(held, sentinels.list)
}

// heldErrors collects the errors in the fields of another, and all that they wrap.
type heldErrors []error

const maxHeld = 256

// search follows no pointer but to the error itself and to what it embeds, and enters no map: whatever lies there may be
// in use by another goroutine.
func (h *heldErrors) search(v reflect.Value, depth int) {
	switch v = reflect.Indirect(v); {
	case depth > maxDepth:
	case v.Kind() == reflect.Struct:
		v = addressable(v)
		for i := range v.NumField() {
			h.searchPart(expose(v.Field(i)), v.Type().Field(i).Anonymous, depth+1)
		}
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		for i := range min(v.Len(), maxHeld) {
			h.searchPart(v.Index(i), false, depth+1)
		}
	}
}

func (h *heldErrors) searchPart(v reflect.Value, embedded bool, depth int) {
	if isLock(v.Type()) {
		return
	}
	if err, ok := reflect.TypeAssert[error](v); ok {
		h.add(err)
	}
	if v.Kind() != reflect.Pointer || embedded {
		h.search(v, depth)
	}
}

func (h *heldErrors) add(err error) {
	if err == nil || len(*h) >= maxHeld {
		return
	}
	*h = append(*h, err)
	defer func() { _ = recover() }() // the error may be a nil pointer
	for _, cause := range causesOf(err) {
		h.add(cause)
	}
}

// digestLength is that of every digest.
const digestLength = 16

// digest identifies a sentinel by its type, its message and the values of its exported fields. It does not reveal them,
// since an error may hold another precisely to keep its text from being shown. The fields' names and zero values are left
// out, so that adding or renaming a field changes no digest.
func digest(sentinel error) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", linked.NameOf(reflect.TypeOf(sentinel)))
	for _, part := range identifyingParts(sentinel) {
		fmt.Fprintf(hash, "%q", part)
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil))[:digestLength]
}

func identifyingParts(sentinel error) (parts []string) {
	defer func() { _ = recover() }() // the error may be a nil pointer
	parts = append(parts, sentinel.Error())
	add := func(v reflect.Value) {
		if encoded, err := payload.Encode(v.Interface()); err == nil && !v.IsZero() {
			parts = append(parts, string(encoded.JSON))
		}
	}
	v := reflect.Indirect(reflect.ValueOf(sentinel))
	if v.Kind() != reflect.Struct {
		add(v)
		return parts
	}
	for f := range exportedFields(v) {
		add(f.value)
	}
	slices.Sort(parts[1:])
	return parts
}
