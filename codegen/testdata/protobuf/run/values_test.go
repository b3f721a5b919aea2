// Package run tests protobuf messages with really generated code. TestProtobufMessages copies it into a module that has
// the protobuf module.
package run

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
	"github.com/sagagen/saga/scratch/edits"
	"github.com/sagagen/saga/scratch/legacy"
	pb "github.com/sagagen/saga/scratch/proto"
	"github.com/sagagen/saga/scratch/vault"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func order() *pb.Order {
	return &pb.Order{
		OrderId: "o-1",
		Lines:   []*pb.Line{{Sku: "lamp", Cents: math.MaxInt64}, {}},
		Method:  &pb.Order_Card{Card: &pb.Card{Token: "tok"}},
		Speed:   pb.Speed_SPEED_EXPRESS,
		Tip:     proto.Int32(0),
		Labels:  map[string]string{"gift": "", "<to>": "Zoë \uFFFD"},
		Extra:   must(anypb.New(receipt())),
		Weight:  math.Inf(1),
	}
}

func receipt() *vault.Receipt {
	part := vault.Receipt_builder{Cents: proto.Int64(0), Reference: proto.String("")}.Build()
	return vault.Receipt_builder{Id: proto.String("r-1"), Cents: proto.Int64(5994), Parts: []*vault.Receipt{part}, Signature: []byte{0xff, 0}}.Build()
}

func invoice() *pb.Invoice {
	return &pb.Invoice{
		InvoiceId: "i-1",
		Cents:     1<<53 + 1,
		Lines:     []*pb.Line{{Sku: "lamp", Cents: 5994}},
		Speed:     pb.Speed_SPEED_EXPRESS,
		Seal:      []byte{0xfb, 0xff},
		Due:       timestamppb.New(time.Date(2030, 1, 31, 12, 0, 0, 5e8, time.UTC)),
		Grace:     durationpb.New(-1500 * time.Millisecond),
		Discount:  wrapperspb.Int64(0),
		Changed:   &fieldmaskpb.FieldMask{Paths: []string{"invoice_id", "replaces.by_number"}},
		Notes:     must(structpb.NewStruct(map[string]any{"seen": nil, "by": []any{"ann", 2}})),
		ByNumber:  map[int32]*pb.Line{-1: {Cents: 1}},
		Replaces:  &pb.Invoice{InvoiceId: "i-0", Grace: &durationpb.Duration{}},
		Rate:      0.1,
		Serial:    math.MaxUint64,
	}
}

func ticket() *legacy.Ticket {
	t := &legacy.Ticket{Grade: legacy.Grade_HIGH.Enum(), Seat: &legacy.Ticket_Seat{Row: proto.Int32(0)}} // with no id, though it is required
	proto.SetExtension(t, legacy.E_Surcharge, int64(7))
	return t
}

func encode(v any) payload.Value { return must(payload.Encode(v)) }

func typed(text string) payload.Value { return encode(json.RawMessage(text)) }

// unstamped returns a message as format 1 stored it.
func unstamped(m any) payload.Value { return payload.Value{JSON: must(json.Marshal(m))} }

// asStruct returns a message as a program stores it whose generated file does not register it.
func asStruct(m any) payload.Value {
	s := shape.Nested(reflect.TypeOf(m))
	return payload.Value{JSON: must(json.Marshal(m)), Stamp: s.Fingerprint() + string(must(json.Marshal(s.NoteOn(reflect.ValueOf(m)))))}
}

// byOtherBuild changes a value's fingerprint, as any edit of the message does.
func byOtherBuild(v payload.Value) payload.Value {
	v.Stamp = "edited" + v.Stamp[shape.FingerprintLength:]
	return v
}

// published returns a message's shape as a sender has it, with no Go type behind it.
func published(m any) (s *shape.Shape) {
	if err := json.Unmarshal(must(json.Marshal(shape.Of(reflect.TypeOf(m)))), &s); err != nil {
		panic(err)
	}
	return s
}

// decodeLike decodes a value into a nil pointer of the same type as like.
func decodeLike(v payload.Value, like proto.Message, warn func(error)) (proto.Message, error) {
	ptr := reflect.New(reflect.TypeOf(like))
	err := payload.Decode(v, ptr.Interface(), warn)
	return ptr.Elem().Interface().(proto.Message), err
}

// wantRead checks that a value is read as want, and that a sender would let it through.
func wantRead(t *testing.T, v payload.Value, want proto.Message) {
	t.Helper()
	got, err := decodeLike(v, want, func(err error) { t.Errorf("%s: warned: %v", v.JSON, err) })
	if err != nil || !proto.Equal(got, want) {
		t.Errorf("%s was read as %T %v, %v; want %v", v.JSON, got, got, err, want)
	}
	if err := payload.Check(v, published(want)); err != nil && v.Stamp != "" {
		t.Errorf("a sender refuses %s for %T: %v", v.JSON, want, err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v, want one with %q", err, part)
		}
	}
}

func TestMessagesComeBackEqual(t *testing.T) {
	messages := []proto.Message{
		order(), receipt(), invoice(), ticket(), &pb.Order{}, (*pb.Order)(nil), (*vault.Receipt)(nil),
		&pb.Order{Method: &pb.Order_Voucher{}, Weight: math.NaN(), Speed: 42},
		&pb.Order{Weight: math.Copysign(0, -1), Extra: must(anypb.New(wrapperspb.Bytes([]byte{1})))},
		&pb.Order{Weight: 1e300, Extra: must(anypb.New(must(anypb.New(durationpb.New(time.Hour)))))},
	}
	for _, m := range messages {
		wantRead(t, encode(m), m)
		wantRead(t, byOtherBuild(encode(m)), m)
	}
}

func TestStoredJSONIsCompactAndHasTheNamesOfTheProtoFile(t *testing.T) {
	const want = `{"order_id":"o-1","lines":[{"sku":"a","cents":"5"}],"voucher":"v","speed":"SPEED_EXPRESS"}`
	got := encode(&pb.Order{OrderId: "o-1", Lines: []*pb.Line{{Sku: "a", Cents: 5}}, Method: &pb.Order_Voucher{Voucher: "v"}, Speed: 1})
	if string(got.JSON) != want {
		t.Errorf("got %s", got.JSON)
	}
}

func TestNilReplacesAMessage(t *testing.T) {
	got := order()
	if err := payload.Decode(encode((*pb.Order)(nil)), &got, nil); err != nil || got != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWhatEncodingJSONWroteStillOpens(t *testing.T) {
	withAny := invoice()
	withAny.Extra = &anypb.Any{TypeUrl: "example.com/not.Linked", Value: []byte{1}}
	var opaque vault.Invoice
	if err := proto.Unmarshal(must(proto.Marshal(invoice())), &opaque); err != nil {
		t.Fatal(err)
	}
	for _, store := range []func(any) payload.Value{unstamped, asStruct} {
		wantRead(t, store(withAny), withAny)
		wantRead(t, store(invoice()), &opaque)
		wantRead(t, store((*pb.Invoice)(nil)), (*pb.Invoice)(nil))
		wantRead(t, store(&pb.Order{OrderId: "no method"}), &pb.Order{OrderId: "no method"})
		wantRead(t, store(&edits.Before{Amount: 5}), &edits.Joined{Either: &edits.Joined_Amount{Amount: 5}})
		wantRead(t, store(&edits.Before{Amount: 5}), &edits.RenamedAndDeclared{Gross: 5})
		wantRead(t, store(&edits.Before{Amount: 5, Memo: "m"}), &edits.DroppedAndDeclared{Memo: "m"})
	}
}

func TestFormat1IsReadWithAWarningWhereItLosesAField(t *testing.T) {
	var warning error
	got, err := decodeLike(unstamped(&edits.Before{Amount: 5, Memo: "m"}), &edits.RenamedAndDeclared{}, func(err error) { warning = err })
	if err != nil || !proto.Equal(got, &edits.RenamedAndDeclared{Gross: 5}) {
		t.Errorf("got %v, %v", got, err)
	}
	wantError(t, warning, `unknown field "memo"`)

	// encoding/json would leave all of an opaque message empty.
	_, err = decodeLike(unstamped(&pb.Line{Sku: "a", Cents: 5}), &vault.Receipt{}, nil)
	wantError(t, err, `unknown field "sku"`)
}

func TestTypedJSONMayHaveEitherForm(t *testing.T) {
	due := &timestamppb.Timestamp{Seconds: 60}
	for text, want := range map[string]proto.Message{
		`{"invoice_id":"i","cents":5,"speed":1,"due":{"seconds":60}}`:                             &pb.Invoice{InvoiceId: "i", Cents: 5, Speed: 1, Due: due},
		`{"invoiceId":"i","cents":"5","speed":"SPEED_EXPRESS","due":"1970-01-01T01:01:00+01:00"}`: &pb.Invoice{InvoiceId: "i", Cents: 5, Speed: 1, Due: due},
		`{"Cents":5,"seal":"-_8","discount":3,"grace":"2s"}`:                                      &pb.Invoice{Cents: 5, Seal: []byte{0xfb, 0xff}, Discount: wrapperspb.Int64(3), Grace: durationpb.New(2 * time.Second)},
		`{"card":{}}`:      &pb.Paid{By: &pb.Paid_Card{Card: &pb.Card{}}},
		`{"voucher":""}`:   &pb.Paid{By: &pb.Paid_Voucher{}},
		`{"cents":0}`:      vault.Receipt_builder{Cents: proto.Int64(0)}.Build(),
		`{"grade":"HIGH"}`: &legacy.Ticket{Grade: legacy.Grade_HIGH.Enum()},
	} {
		wantRead(t, typed(text), want)
	}
}

func TestSendersRefuseAWrongShape(t *testing.T) {
	for _, c := range []struct {
		sent  payload.Value
		taken proto.Message
		want  string
	}{
		{encode(order()), &pb.Paid{}, `unknown field "extra"; the fields are ["card" "voucher"]`},
		{encode(struct{ Total int }{5}), &pb.Paid{}, `unknown field "Total"`},
		{encode("paid"), &pb.Paid{}, "is of type string, want shop.Paid"},
		{typed(`null`), &pb.Paid{}, "is null"},
		{typed(`{"card":{"tokn":""}}`), &pb.Paid{}, `unknown field "card.tokn"`},
		{typed(`{"By":{"Card":{}}}`), &pb.Paid{}, `unknown field "By"`},
		{typed(`{"card":{},"voucher":"v"}`), &pb.Paid{}, "has both card and voucher"},
		{typed(`{"lines":[{"cents":"five"}]}`), &pb.Order{}, "lines[0].cents is of type string, want integer"},
		{typed(`{"speed":"SLOW"}`), &pb.Order{}, `speed is "SLOW"`},
		{typed(`{"extra":{"cents":5}}`), &pb.Order{}, `no "@type"`},
		{typed(`{"grade":"TOP"}`), &legacy.Ticket{}, `grade is "TOP"`},
		{typed(`{"due":"tomorrow"}`), &pb.Invoice{}, "due is not a time"},
		{typed(`{"notes":5}`), &pb.Invoice{}, "notes is of type number, want google.protobuf.Struct"},
		{typed(`{"grace":"1h"}`), &pb.Invoice{}, "grace is not a duration"},
		{typed(`{"changed":"a b"}`), &pb.Invoice{}, "changed is not a field mask"},
		{typed(`{"by_number":{"one":{}}}`), &vault.Invoice{}, "by_number.one has a key that is not of type int32"},
	} {
		wantError(t, payload.Check(c.sent, published(c.taken)), c.want)
	}
}

func TestEditsThatAreSafeOrDeclared(t *testing.T) {
	lines := []*edits.Before_Line{{Amount: 5, Note: "n"}}
	for before, after := range map[*edits.Before]proto.Message{
		{Amount: 5, Memo: "m"}:                      &edits.Added{Amount: 5, Memo: "m"},
		{Amount: 5}:                                 &edits.RenamedAndDeclared{Gross: 5},
		{Amount: 5, Memo: "m"}:                      &edits.DroppedAndDeclared{Memo: "m"},
		{Memo: "never had amount"}:                  &edits.Dropped{Memo: "never had amount"},
		{Lines: lines}:                              &edits.LineDeclared{Lines: []*edits.LineDeclared_Line{{Gross: 5}}},
		{State: edits.Before_HELD}:                  &edits.StateAliased{State: edits.StateAliased_FROZEN},
		{Amount: 5, Rate: 0.5, Tip: proto.Int32(3)}: &edits.Retyped{Amount: 5, Rate: 0.5, Tip: 3},
		{Memo: "m"}:                                 &edits.Joined{Either: &edits.Joined_Memo{Memo: "m"}},
	} {
		wantRead(t, encode(before), after)
	}
}

func TestEditsThatWouldMisreadAreMisfits(t *testing.T) {
	for _, c := range []struct {
		before any
		after  proto.Message
		want   []string
	}{
		{&edits.Before{Amount: 5}, &edits.Renamed{}, []string{`unknown field "amount"`, `in the message edits.Renamed`, `[json_name = "amount"]`}},
		{&edits.Before{Amount: 5}, &edits.Dropped{}, []string{`reserved "amount"`}},
		{&edits.Before{Tip: proto.Int32(0)}, &edits.Dropped{}, []string{`unknown field "tip"`}},
		{&edits.Before{Lines: []*edits.Before_Line{{}, {Amount: 5}}}, &edits.LineRenamed{}, []string{`"lines[1].amount"`, "edits.LineRenamed.Line"}},
		{&edits.Before{State: edits.Before_HELD}, &edits.StateRenamed{}, []string{`state is "HELD"`, "restore that value"}},
		{&edits.Before{Amount: 1 << 40}, &edits.Retyped{}, []string{"amount is a number that int32 cannot hold"}},
		{&edits.Before{Rate: math.Pi}, &edits.Retyped{}, []string{"rate is a number that float32 cannot hold exactly"}},
		{&edits.Before{Seal: []byte("abc")}, &edits.Retyped{}, []string{"seal is of type bytes, want string"}},
		{&edits.Before{Memo: "abcd"}, &edits.Retyped{}, []string{"memo is of type string, want bytes"}},
		{&edits.Before{Amount: 5}, &edits.Listed{}, []string{"amount is of type string, want array"}},
		{&edits.Before{Amount: 5, Memo: "m"}, &edits.Joined{}, []string{"has both amount and memo"}},
		{&edits.NameReused{OldAmount: 5}, &edits.NameReused{}, []string{"could be the field old_amount or the field gross"}},
	} {
		_, err := decodeLike(encode(c.before), c.after, nil)
		wantError(t, err, c.want...)
	}
}

func TestWhatAnAnyHoldsIsFittedToo(t *testing.T) {
	// holding returns an order that an earlier build stored, under today's fingerprint.
	holding := func(message string) payload.Value {
		v := encode(&pb.Order{})
		v.JSON = fmt.Appendf(nil, `{"extra":{"@type":"type.googleapis.com/%s","amount":"5"}}`, message)
		return v
	}
	wantRead(t, holding("edits.DroppedAndDeclared"), &pb.Order{Extra: must(anypb.New(&edits.DroppedAndDeclared{}))})
	_, err := decodeLike(holding("edits.Renamed"), &pb.Order{}, nil)
	wantError(t, err, `unknown field "extra.amount"`)
	_, err = decodeLike(holding("edits.Gone"), &pb.Order{}, nil)
	wantError(t, err, "extra holds a type.googleapis.com/edits.Gone, which this program does not link")
}

func TestWhatProtoJSONCannotWriteIsStoredOnlyIfNothingIsLost(t *testing.T) {
	unlinked := &anypb.Any{TypeUrl: "example.com/not.Linked", Value: []byte{1}}
	for _, m := range []proto.Message{&pb.Order{OrderId: "o", Extra: unlinked}, &pb.Invoice{Due: &timestamppb.Timestamp{Seconds: math.MaxInt64}}} {
		wantRead(t, encode(m), m)
	}
	_, err := payload.Encode(&pb.Order{Extra: unlinked, Method: &pb.Order_Voucher{}})
	wantError(t, err, "not.Linked")
}

func TestOnlyARegisteredMessageOrRawJSONReadsProtoJSON(t *testing.T) {
	stored := encode(&pb.Invoice{Cents: 5})
	for _, ptr := range []any{new(*pb.Stray), new(*vault.Stray), new(struct{ Cents string }), new(map[string]string)} {
		wantError(t, payload.Decode(stored, ptr, nil), "protojson wrote", "run sagagen again")
	}
	for _, ptr := range []any{new(any), new(json.RawMessage), new(map[string]any)} {
		if err := payload.Decode(stored, ptr, nil); err != nil || string(must(json.Marshal(ptr))) != `{"cents":"5"}` {
			t.Errorf("%T has %s, %v", ptr, must(json.Marshal(ptr)), err)
		}
	}
}

func TestAnOpaqueMessageThatIsNotRegisteredIsNotEmptied(t *testing.T) {
	for _, cents := range []int64{0, 5} {
		_, err := payload.Encode(vault.Stray_builder{Cents: &cents}.Build())
		wantError(t, err, "*vault.Stray uses protobuf's opaque API")
	}
}

func TestTextThatIsNotUTF8IsStoredAndReported(t *testing.T) {
	for path, message := range map[string]func(text string) proto.Message{
		"lines[i].sku": func(text string) proto.Message { return &pb.Order{Lines: []*pb.Line{{Sku: text}}} },
		"card.token":   func(text string) proto.Message { return &pb.Paid{By: &pb.Paid_Card{Card: &pb.Card{Token: text}}} },
		"voucher":      func(text string) proto.Message { return &pb.Paid{By: &pb.Paid_Voucher{Voucher: text}} },
		"labels[k]":    func(text string) proto.Message { return &pb.Order{Labels: map[string]string{text: text}} },
		"parts[i].id": func(text string) proto.Message {
			return vault.Receipt_builder{Parts: []*vault.Receipt{vault.Receipt_builder{Id: &text}.Build()}}.Build()
		},
	} {
		sent, repaired := message("caf\xe9"), message("caf\uFFFD")
		stored := encode(sent)
		wantRead(t, stored, repaired)
		wantError(t, payload.CheckText(sent, stored.JSON), path+" has text that is not UTF-8")
		if !proto.Equal(sent, message("caf\xe9")) {
			t.Errorf("the caller's message was changed to %v", sent)
		}
		if err := payload.CheckText(repaired, encode(repaired).JSON); err != nil {
			t.Error(err)
		}
	}
}

func TestSameGoesByTheMessageAndNotByItsForm(t *testing.T) {
	for _, c := range []struct {
		a, b payload.Value
		as   proto.Message
		want bool
	}{
		{unstamped(invoice()), encode(invoice()), &pb.Invoice{}, true},
		{asStruct(invoice()), encode(invoice()), &pb.Invoice{}, true},
		{encode(&edits.Before{Amount: 5}), encode(&edits.Added{Amount: 5}), &edits.Added{}, true},
		{encode(&edits.Before{Amount: 5}), encode(&edits.RenamedAndDeclared{Gross: 5}), &edits.RenamedAndDeclared{}, true},
		{typed(`{"orderId":"o","weight":0,"speed":1}`), encode(&pb.Order{OrderId: "o", Speed: 1}), &pb.Order{}, true},
		{encode(&edits.Before{Amount: 5}), encode(&edits.Added{Amount: 5, Coupon: "c"}), &edits.Added{}, false},
		{encode(&edits.Before{Amount: 5}), encode(&edits.Before{Amount: 6}), &edits.Renamed{}, false},
		{encode(&pb.Order{Tip: proto.Int32(0)}), encode(&pb.Order{}), &pb.Order{}, false},
		{encode(&pb.Paid{By: &pb.Paid_Voucher{}}), encode(&pb.Paid{By: &pb.Paid_Card{}}), &pb.Paid{}, false},
	} {
		if got := payload.Same(c.a, c.b, published(c.as)); got != c.want {
			t.Errorf("Same(%s, %s) = %v", c.a.JSON, c.b.JSON, got)
		}
	}
}
