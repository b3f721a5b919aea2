package jq

import (
	"strings"
	"testing"
	"time"
)

func setLocalZone(t *testing.T, name string, hours int) {
	before := time.Local
	time.Local = time.FixedZone(name, hours*3600)
	t.Cleanup(func() { time.Local = before })
}

func runWith(t *testing.T, f Features, text string) string {
	t.Helper()
	p, err := f.Compile(text)
	if err != nil {
		t.Fatal(text, err)
	}
	result, err := p.Run(nil, Variables{Now: time.Unix(0, 0)})
	if err != nil {
		return err.Error()
	}
	return Text(result)
}

func TestTimesAreTheSameInEveryZone(t *testing.T) {
	for name, hours := range map[string]int{"UTC": 0, "EST": -5, "CET": 1, "CST": 8, "+03": 3} {
		setLocalZone(t, name, hours)
		for text, want := range map[string]string{
			`"12:00 EST" | strptime("%R %Z") | strftime("%R")`:                     "17:00",
			`"12:00 CET" | strptime("%R %Z") | strftime("%R")`:                     "11:00",
			`"12:00 ACST" | strptime("%R %Z") | strftime("%R")`:                    "02:30",
			`"12:00 GMT" | strptime("%R %Z") | strftime("%R")`:                     "12:00",
			`"12:00 +03" | strptime("%R %Z") | strftime("%R")`:                     "09:00",
			`"12:00" | strptime("%R") | strftime("%R")`:                            "12:00",
			`"12:00 +0200" | strptime("%R %z") | strftime("%R")`:                   "10:00",
			`"12:00 -0600 CST" | strptime("%R %z %Z") | strftime("%R")`:            "18:00",
			`"12:00 CST -0600" | strptime("%R %Z %z") | strftime("%R")`:            "18:00",
			`"12:00 CST" | strptime("%R %Z")`:                                      `"CST" is unknown or has several meanings`,
			`"noon" | strptime("%R")`:                                              "strptime: failed to parse",
			`12 | strptime("%R")`:                                                  "needs two strings",
			`"2001-03-04 05:06:07.5" | strptime("%F %T.%f")`:                       "[2001,2,4,5,6,7.5,0,62]",
			`"1970-01-01T01:00:00+0100" | [fromdate, "end"]`:                       `[0,"end"]`,
			`now | [todate, strftime("%H %Z"), strflocaltime("%H"), localtime[3]]`: `["1970-01-01T00:00:00Z","00 UTC","00",0]`,
		} {
			if got := runWith(t, Features{FixedZones: true}, text); !strings.Contains(got, want) {
				t.Errorf("in %s, %s gives %s, want %s", name, text, got, want)
			}
		}
	}
}

// The replay of an old run must compute what the run has computed before.
func TestAnExpressionThatWasStoredWithoutFixedZonesKeepsItsResult(t *testing.T) {
	setLocalZone(t, "UTC", 0)
	if got := runWith(t, Features{}, `"12:00 EST" | strptime("%R %Z") | strftime("%R")`); got != "12:00" {
		t.Errorf("got %s", got)
	}
}
