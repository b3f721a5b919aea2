package gen

import (
	"reflect"

	"github.com/sagagen/saga/internal/protobuf"
)

// Protobuf is the functions of the protobuf module with which messages are stored. M is proto.Message. Generated code
// hands them over, so that a program with no messages does not depend on that module.
type Protobuf[M any] struct {
	Marshal   func(M) ([]byte, error)
	Unmarshal func([]byte, M) error
	Clone     func(M) M
	// Find returns the protoreflect.MessageType that a google.protobuf.Any names.
	Find func(url string) (any, error)
}

// Register has every message of the same type as one of the given nil pointers stored with p.
//
// It has a result so that it can initialize a variable, which happens before any init function of the package runs.
func (p Protobuf[M]) Register(messages ...M) struct{} {
	library := &protobuf.Library{
		Marshal:   func(m any) ([]byte, error) { return p.Marshal(m.(M)) },
		Unmarshal: func(data []byte, m any) error { return p.Unmarshal(data, m.(M)) },
		Clone:     func(m any) any { return p.Clone(m.(M)) },
		Find:      p.Find,
	}
	for _, m := range messages {
		protobuf.Register(reflect.TypeOf(m).Elem(), library)
	}
	return struct{}{}
}
