package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// Limits on what a history holds.
const (
	MaxName    = 255
	MaxPayload = 4 << 20
	MaxError   = 64 << 10
	MaxOps     = 100_000
	MaxRun     = 256 << 20
	MaxUnread  = 10_000
	MaxMeta    = 64 << 10
	MaxVersion = 64
)

// ErrTooLarge is returned for anything that exceeds one of the limits. Stored errors match it by its text.
var ErrTooLarge = errors.New("saga: too large")

// Payload is a user's value as JSON. Nil means that there is none, which is not the same as null.
type Payload = json.RawMessage

// NewValue encodes and stamps a user's value. what names it in an error.
func NewValue(what string, v any) (payload.Value, error) {
	value, err := payload.Encode(v)
	return withinLimit(what, value, err)
}

// NewParams is NewValue for a step's parameters.
func NewParams(what string, params shape.Params, values []any) (payload.Value, error) {
	value, err := payload.EncodeParams(params, values)
	return withinLimit(what, value, err)
}

// NewSentValue is NewValue for a caller outside a run, who can be asked to correct text that would not arrive as it is.
func NewSentValue(what string, v any) (payload.Value, error) {
	value, err := NewValue(what, v)
	if err != nil {
		return payload.Value{}, err
	}
	if err := payload.CheckText(v, value.JSON); err != nil {
		return payload.Value{}, fmt.Errorf("cannot encode %s: %w", what, err)
	}
	return value, nil
}

func withinLimit(what string, value payload.Value, err error) (payload.Value, error) {
	if err != nil {
		return payload.Value{}, fmt.Errorf("cannot encode %s: %w", what, err)
	}
	if len(value.JSON) > MaxPayload {
		return payload.Value{}, fmt.Errorf("%w: %s is %d bytes, and the limit for a payload is 4 MiB", ErrTooLarge, what, len(value.JSON))
	}
	return value, nil
}

// Marshal is NewValue for a value that is stored with no stamp.
func Marshal(what string, v any) (Payload, error) {
	value, err := NewValue(what, v)
	return value.JSON, err
}

// Unmarshal decodes a payload into v. No payload, or no v, leaves things as they are.
func Unmarshal(p Payload, v any) (err error) {
	if p == nil || v == nil {
		return nil
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the unmarshaler of %T panicked: %v", v, r)
		}
	}()
	return json.Unmarshal(p, v)
}

// CheckName refuses an id or a name that is empty or too long. what names it in the error.
func CheckName(what, name string) error {
	if name == "" {
		return fmt.Errorf("%s is empty", what)
	}
	if len(name) > MaxName {
		return fmt.Errorf("%w: %s is %d bytes, and the limit for an id or a name is %d", ErrTooLarge, what, len(name), MaxName)
	}
	return nil
}

// CheckLabel refuses the name of a queue or of a version, which operators type and read. what names it in the error.
func CheckLabel(what, name string) error {
	if err := CheckName(what, name); err != nil {
		return err
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || unicode.IsSpace(r) || r == ',' }) {
		return fmt.Errorf("%s is %q, and may have no spaces, commas or control characters", what, name)
	}
	return nil
}

// CheckVersion refuses the name of a version.
func CheckVersion(version string) error {
	if len(version) > MaxVersion {
		return fmt.Errorf("%w: the version is %d bytes, and the limit is %d", ErrTooLarge, len(version), MaxVersion)
	}
	return CheckLabel("the version", version)
}

// CheckMetadata refuses metadata that is too large.
func CheckMetadata(metadata map[string]string) error {
	size := 0
	for key, value := range metadata {
		if err := CheckName("a key of the metadata", key); err != nil {
			return err
		}
		size += len(key) + len(value)
	}
	if size > MaxMeta {
		return fmt.Errorf("%w: the metadata is %d bytes, and its limit is 64 KiB", ErrTooLarge, size)
	}
	return nil
}
