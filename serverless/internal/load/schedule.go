package load

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a definition is valid or not whatever zones the machine has

	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/internal/schedule/cronexpr"
	"github.com/sagagen/saga/serverless/internal/model"
	"github.com/sagagen/saga/serverless/internal/source"
)

func (l *loader) schedule(n *source.Node) *model.Schedule {
	if n == nil {
		return nil
	}
	o := l.shorthand(n, "a schedule", "interval")
	defer o.close()
	s := &model.Schedule{At: o.Position, Location: time.UTC}
	if zone := o.text("timezone"); zone != "" {
		if location, err := time.LoadLocation(zone); err != nil || zone == "Local" {
			l.problem(o.at("timezone"), "unknown time zone %q: write it like Europe/Paris", zone)
		} else {
			s.Location = location
		}
	}
	switch interval := o.text("interval"); {
	case (o.get("cron") == nil) == (interval == ""):
		l.problem(o.Position, "a schedule needs either an interval or a cron")
	case interval != "":
		if err := parseInterval(interval, s); err != nil {
			l.problem(o.at("interval"), "invalid interval %q: %v", interval, err)
		}
	default:
		l.cron(l.shorthand(o.get("cron"), "cron", "expression"), s)
	}
	return s
}

// checkSchedule finds what a worker would refuse when it declares the schedule, or else warns that it never will.
func (l *loader) checkSchedule() {
	s, start := l.wf.Schedule, l.wf.State(l.wf.Start)
	switch {
	case s == nil:
	case start != nil && start.Type == model.OnEvents:
		l.warn(s.At, "a definition that events start is not also started by its schedule")
	case s.Every%time.Second != 0:
		l.problem(s.At, "the interval is %s, and must be a whole number of seconds", s.Every)
	case len(l.wf.ID) > schedule.MaxName:
		l.problem(s.At, "a schedule is named after the id, which must then be at most %d bytes", schedule.MaxName)
	}
}

func (l *loader) cron(o *object, s *model.Schedule) {
	defer o.close()
	if s.Cron = strings.TrimSpace(o.requiredText("expression")); s.Cron != "" {
		if err := checkCron(s.Cron, s.Location); err != nil {
			l.problem(o.at("expression"), "invalid cron expression %q: %v", s.Cron, err)
		}
	}
	if until := o.text("validUntil"); until != "" {
		var err error
		if s.Until, err = parseTime(until, s.Location); err != nil {
			l.problem(o.at("validUntil"), "validUntil: %v", err)
		}
	}
}

func checkCron(text string, zone *time.Location) error {
	if strings.Contains(text, "TZ=") {
		return errors.New("give the zone as the schedule's timezone")
	}
	if strings.HasPrefix(text, "@every") {
		return errors.New("give it as an interval, like R/PT2H")
	}
	rule, err := cronexpr.Compile(text, zone.String())
	if err != nil {
		return err
	}
	if _, err := schedule.Open(schedule.NewTiming(rule, nil)); err != nil {
		return errors.New("no date matches it")
	}
	return nil
}

// parseInterval reads R/DURATION, R/START/DURATION and R/DURATION/END.
func parseInterval(text string, s *model.Schedule) (err error) {
	parts := strings.Split(strings.TrimSpace(text), "/")
	if parts[0] != "R" || len(parts) < 2 || len(parts) > 3 {
		return errors.New("write it like R/PT2H, R/2030-03-20T13:00:00Z/PT2H or R/PT2H/2030-05-11T15:30:00Z")
	}
	every := parts[1]
	if len(parts) == 3 && strings.HasPrefix(every, "P") {
		s.Until, err = parseTime(parts[2], s.Location)
	} else if len(parts) == 3 {
		every = parts[2]
		s.From, err = parseTime(parts[1], s.Location)
	}
	if err != nil {
		return err
	}
	if s.Every, err = parseDuration(every); err != nil {
		return fmt.Errorf("%q is not a valid ISO 8601 duration: %w", every, err)
	}
	if s.Every < time.Second {
		return errors.New("the shortest is one second")
	}
	return nil
}

func parseTime(text string, location *time.Location) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, text, location); err == nil {
			if _, err := t.MarshalJSON(); err == nil { // an offset of 24 hours can be parsed, but not stored
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time like 2030-03-20T13:00:00Z", text)
}
