package breaking

import (
	"path/filepath"
	"testing"
)

// message has what protoc-gen-go's output shows of a message: one field of the open API, one of the opaque API, and a oneof.
const message = `
type T = *Charge

type Charge struct {
	state           struct{}
	Cents           int64    ~protobuf:"varint,1,opt,name=cents,proto3" json:"cents,omitempty"~
	xxx_hidden_Fees *[]*Fee  ~protobuf:"bytes,2,rep,name=fees"~
	Method          isMethod ~protobuf_oneof:"method"~
	Status          Status   ~protobuf:"varint,5,opt,name=status,proto3,enum=Status"~
}

type isMethod interface{ isMethod() }

type Charge_Card struct {
	Card string ~protobuf:"bytes,3,opt,name=card,proto3,oneof"~
}

type Charge_Iban struct {
	Iban string ~protobuf:"bytes,4,opt,name=iban,proto3,oneof"~
}

type Fee struct {
	Rate int32 ~protobuf:"varint,1,opt,name=rate,proto3"~
}

type Status int32

var Status_value = map[string]int32{"OPEN": 0, "PAID": 1}

func (*Charge) ProtoReflect() protoreflect.Message { return nil }
func (*Fee) ProtoReflect() protoreflect.Message { return nil }
func (*Charge_Card) isMethod()                     {}
func (*Charge_Iban) isMethod()                     {}
func (Status) Descriptor()                         {}
`

// reservesCents is the descriptor of a file whose first message reserves that name, as a list of bytes.
const reservesCents = `
var file_rawDesc = []byte{0x22, 0x07, 0x52, 0x05, 0x63, 0x65, 0x6e, 0x74, 0x73}
`

const reusesName = `
type C struct{ OldCents int64 ~protobuf:"varint,9,opt,name=old_cents,oneof"~ }

func (*C) isMethod() {}
`

func TestChangedProtobufMessages(t *testing.T) {
	to := func(pairs ...string) string { return edit(message, pairs...) }
	r := newShop(t)
	r.write(files{
		"go.mod":          r.read(filepath.Join(r.dir, "go.mod")) + "require google.golang.org/protobuf v1.99.0\nreplace google.golang.org/protobuf => ./protobuf\n",
		"protobuf/go.mod": "module google.golang.org/protobuf\n",
		"protobuf/reflect/protoreflect/message.go": "package protoreflect\n\ntype Message interface{}\n",
	})
	r.checkChanges(edit(storesT, `"time"`, `"time"; "google.golang.org/protobuf/reflect/protoreflect"`), []change{
		{"a field is renumbered", message, to("varint,1,opt,name=cents", "varint,9,opt,name=cents"), nil},
		{"a message is renamed", message, to("Fee ", "Levy ", "Fee)", "Levy)"), nil},
		{"a field becomes opaque", message, to("Cents  ", "xxx_hidden_Cents "), nil},
		{"a field is widened", message, to("Rate int32", "Rate int64"), nil},
		{"a field is renamed", message, to("name=cents", "name=amount"), want("cents in the parameter p of Bank.Debit is gone from the message")},
		{"a rename is declared", message, to("name=cents", "name=amount,json=cents"), nil},
		{"a removal is declared", message, to("name=cents", "x", "(*Charge) ProtoReflect() protoreflect.Message {", "(*Charge) ProtoReflect() protoreflect.Message { _ = &file_msgTypes[0];") + reservesCents, nil},
		{"a declared rename also narrows", message, to("name=cents", "name=amount,json=cents", "Cents           int64", "Cents int32"), want("cannot hold")},
		{"two fields become one", message, to("name=card", "x", "name=iban", "name=iban,json=card"), want("would fill the field iban")},
		{"a former name is used again", to("name=cents", "name=cents,json=old_cents"), message + reusesName, want("has a name that was given up")},
		{"a nested field is renamed", message, to("name=rate", "name=share"), want("fees[i].rate in")},
		{"a field is narrowed", message, to("Cents           int64", "Cents int32"), want("cannot hold")},
		{"a choice is renamed", message, to("name=card", "name=pan"), want("[Charge.card]")},
		{"two names are swapped", message, to("name=card", "name=x", "name=iban", "name=card", "name=x", "name=iban"), want("was field 4", "was field 3")},
		{
			"a field joins a oneof", message,
			to("name=cents", "x") + "type C struct{ Cents int64 ~protobuf:\"varint,1,opt,name=cents,oneof\"~ }\nfunc (*C) isMethod() {}",
			want("is now in a oneof with cents", "is now in a oneof with cents"),
		},
		{"an enum gains a value", message, to(`"PAID": 1`, `"PAID": 1, "VOID": 2`), nil},
		{"an enum's value is renamed", message, to("PAID", "SETTLED"), want("can no longer be PAID")},
		{"a struct becomes a message", "type T struct{ Cents int64 }", message, want("stored in another form")},
	})
}
