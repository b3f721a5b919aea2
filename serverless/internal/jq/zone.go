package jq

import (
	"fmt"
	"strconv"
	"time"

	"github.com/itchyny/gojq"
	"github.com/itchyny/timefmt-go"
)

// gojq's strptime looks up the zone name of %Z in the machine's own zone, and takes a name that is not there for UTC.
// This one gives the same result on every machine.

const strptimeFunction = "__strptime"

var strptimePrelude = mustParse("def strptime(f): " + strptimeFunction + "(f); .")

// zoneHours has the offsets of the zone names that have one common meaning. CST, IST and BST are among those that have
// several. Changing an entry would break the replay of old histories.
var zoneHours = map[string]float64{
	"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
	"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
	"WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9,
	"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}

func strptime(v any, args []any) any {
	text, isText := v.(string)
	format, isFormat := args[0].(string)
	if !isText || !isFormat {
		return fmt.Errorf("strptime needs two strings, not %s and %s", gojq.TypeOf(v), gojq.TypeOf(args[0]))
	}
	t, err := parseTime(text, format)
	if err != nil {
		return fmt.Errorf("strptime: %w", err)
	}
	t = t.UTC()
	seconds := float64(t.Second()) + float64(t.Nanosecond())/1e9
	return []any{t.Year(), int(t.Month()) - 1, t.Day(), t.Hour(), t.Minute(), seconds, int(t.Weekday()), t.YearDay() - 1}
}

// parseTime parses once to learn the zone's name, and then again in a zone that gives the name its offset.
func parseTime(text, format string) (time.Time, error) {
	inUTC, err := timefmt.ParseInLocation(text, format, time.UTC)
	if err != nil {
		return inUTC, err
	}
	name, _ := inUTC.Zone()
	hours, isKnown := zoneHours[name]
	if n, err := strconv.Atoi(name); err == nil { // such as +03
		hours, isKnown = float64(n), true
	}
	if !isKnown {
		hours = 1 // any offset shows whether the result depends on it: it does not if the text also has one in digits
	}
	t, err := timefmt.ParseInLocation(text, format, time.FixedZone(name, int(hours*3600)))
	if err == nil && !isKnown && !t.Equal(inUTC) {
		err = fmt.Errorf("the zone name %q is unknown or has several meanings: give its offset, and read that with %%z", name)
	}
	return t, err
}
