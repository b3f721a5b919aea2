package load

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/sosodev/duration"

	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

// isoDuration is the guard that the library lacks: it takes a sign, repeated units and units in any order.
var isoDuration = regexp.MustCompile(strings.ReplaceAll(`^P(#Y)?(#M)?(#W)?(#D)?(T(#H)?(#M)?(#S)?)?$`, "#", `\d+(\.\d+)?`))

var daysAfterT = regexp.MustCompile(`^PT(\d+[DWY])$`)

// parseDuration counts a year as 365 days, and a month as a twelfth of that.
func parseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), ",", ".")
	if !isoDuration.MatchString(text) || text == "P" || strings.HasSuffix(text, "T") {
		if days := daysAfterT.FindStringSubmatch(text); days != nil {
			return 0, errors.New("only hours, minutes and seconds follow the T; did you mean P" + days[1] + "?")
		}
		return 0, errors.New("write it like PT30S, PT1H30M or P2D")
	}
	d, err := duration.Parse(text)
	if err != nil {
		return 0, err
	}
	if days := d.Years*365 + d.Months*365/12 + d.Weeks*7 + d.Days + (d.Hours+(d.Minutes+d.Seconds/60)/60)/24; days > model.Longest.Hours()/24 {
		return 0, errors.New("the limit is 100 years")
	}
	return d.ToTimeDuration(), nil
}

// duration returns zero if the key is not there.
func (o *object) duration(key string) time.Duration {
	d, _ := o.validDuration(key)
	return d
}

func (o *object) validDuration(key string) (time.Duration, bool) {
	n, text := o.get(key), o.text(key)
	if n == nil || n.Kind == source.List || n.Kind == source.Object {
		return 0, false
	}
	d, err := parseDuration(text)
	if err != nil {
		o.l.problem(n.Position, "%s: %.100q is not a valid ISO 8601 duration: %v", key, text, err)
	}
	return d, err == nil
}

// timeout is a duration that cannot be zero.
func (o *object) timeout(key string, otherwise time.Duration) time.Duration {
	d, ok := o.validDuration(key)
	if !ok {
		return otherwise
	}
	if d == 0 {
		o.l.problem(o.at(key), "%s must be longer than zero; leave it out for no limit", key)
	}
	return d
}
