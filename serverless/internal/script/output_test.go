package script

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"
)

func TestMessagesAreFoundHoweverTheStreamIsCut(t *testing.T) {
	const stream = "one\r\ntwo hun" + `MARKlate 1 34 {"instance":"a","text":"old\nend"}` + "\nter2MARKanswer 2 4 null\nMARKanswer 2 2 {noise}\nMARKdone 2 0 \n"
	for size := 1; size <= len(stream); size++ {
		s := &shop{}
		var got []message
		o := newOutput(slog.New(slog.NewJSONHandler(s, nil)), &secrets{texts: map[string]bool{"hunter2": true}}, "MARK", func(m message) { got = append(got, m) })
		o.begin("b")
		for part := range slices.Chunk([]byte(stream), size) {
			_, _ = o.Write(part)
		}
		o.close()
		if want := []string{"b: one", "a: old", "b: two [secret]", "a: end"}; !slices.Equal(s.log(), want) {
			t.Fatalf("in parts of %d, the log is %q", size, s.log())
		}
		if len(got) != 3 || string(got[0].body) != "null" || got[0].garbled || !got[1].garbled || got[2].kind != kindDone {
			t.Fatalf("in parts of %d, the messages are %+v", size, got)
		}
	}
}

func TestAnEndlessLineHidesNoMessage(t *testing.T) {
	var got message
	o := newOutput(slog.New(slog.DiscardHandler), &secrets{}, "MARK", func(m message) { got = m })
	for range 3 {
		_, _ = o.Write(append(bytes.Repeat([]byte("x"), maxAnswer/2), "MA"...))
	}
	_, _ = o.Write([]byte("RKanswer 1 2 {}\n"))
	if got.kind != kindAnswer || len(o.current.line) > maxAnswer {
		t.Errorf("the message is %+v, and %d bytes are held", got, len(o.current.line))
	}
}

func TestAnAnswerToAnotherRequestIsIgnored(t *testing.T) {
	p := &process{latest: &exchange{number: 2}}
	p.receive(message{kind: kindAnswer, number: 1})
	if p.latest.answer != nil {
		t.Error("the answer was taken")
	}
}
