package load

import (
	"encoding/json"
	"testing"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

func TestACodeCatchesNoUnrelatedFailure(t *testing.T) {
	for _, c := range []struct {
		written, code, message string
		want                   bool
	}{
		{"404", "404", "anything", true},
		{"404", "", "404", true},
		{"404", "", "order 404 is late", false},
		{"404", "500", "404 items are missing", false},
		{"402", "500", "402", false},
		{"HTTP:402", "500", "402", false},
		{`5\d\d`, "402", "500", false},
		{"40", "404", "not found", false},
		{"4.4", "404", "not found", false},
		{`4\d\d`, "404", "not found", true},
		{`4\d\d`, "", "order 404 is late", false},
		{"404|", "", "it failed", false},
		{"404|not found", "", "order 404 is late", false},
		{"404|not found", "", "order 404 was not found", true},
		{"12 34", "", "card 12 34 56", false},
		{"order 40", "", "order 404 is late", false},
		{"status code 40", "404", "not found", false},
		{"status code 404", "404", "not found", true},
		{"declined", "402", "declined", true},
		{"declined", "", "it was not declined", false},
		{".*declined.*", "402", "the card\nis declined", true},
		{"no funds (yet)", "", "no funds (yet)", true},
		{"no funds :(", "", "there are no funds :(", true},
		{"is bare", "", "this bare shelf", false},
		{"out of stock", model.CodeExpression, `error("out of stock") // .a + 1: cannot add`, false},
	} {
		l := &loader{wf: &model.Workflow{}}
		list := model.Errors{{Code: c.written, Pattern: l.errorPattern(source.Position{}, c.written)}}
		if got := list.Match(c.code, c.message); got != c.want {
			t.Errorf("%q against the code %q and the message %q is %t", c.written, c.code, c.message, got)
		}
	}
}

func TestARunOfFormat1MatchesNoCodeAgainstAMessage(t *testing.T) {
	var stored model.Retry
	if err := json.Unmarshal([]byte(`{"only": [{"name": "Bare", "code": "shelf is bare"}]}`), &stored); err != nil {
		t.Fatal(err)
	}
	if stored.Covers("", "shelf is bare") || !stored.Covers("shelf is bare", "it failed") {
		t.Error("it must match the code, and not the message")
	}
}
