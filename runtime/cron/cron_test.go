package cron_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	robfig "github.com/robfig/cron/v3"

	"github.com/sagagen/saga/internal/schedule"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/cron"
	"github.com/sagagen/saga/runtime/gen"
	"github.com/sagagen/saga/runtime/sagatest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func calendar(expression, zone string) schedule.Calendar {
	return must(must(schedule.Open(schedule.Timing(cron.At(expression, zone)))).Calendar())
}

func TestDailyJobFiresOnceOnBothDaysOnWhichClocksChange(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		berlin, fired := must(time.LoadLocation("Europe/Berlin")), make(chan string, 400)
		wf, note := &gen.Workflow{Name: "Report"}, &gen.Step{Name: "Note"}
		gen.Register(env.Worker(), wf, func(ctx runtime.Context, _ gen.None) (gen.None, error) {
			return gen.Call[gen.None](ctx, note, nil)
		}, []gen.Handler{gen.Forward(note, func(context.Context, *gen.Args) (any, error) {
			fired <- time.Now().In(berlin).Format("Jan 2 15:04 MST")
			return gen.None{}, nil
		})})
		if err := gen.Schedule(env.Worker(), wf, runtime.Schedule{Name: "nightly", When: cron.At("30 2 * * *", berlin.String())}, nil, nil); err != nil {
			t.Fatal(err)
		}
		time.Sleep(366 * 24 * time.Hour) // the year 2000
		var all []string
		for len(fired) > 0 {
			all = append(all, <-fired)
		}
		unusual := slices.DeleteFunc(slices.Clone(all), func(s string) bool { return strings.Contains(s, "02:30") && !strings.HasPrefix(s, "Oct 29") })
		if want := []string{"Mar 26 03:00 CEST", "Oct 29 02:30 CEST"}; len(all) != 366 || !slices.Equal(unusual, want) {
			t.Errorf("fired %d times, with %q", len(all), unusual)
		}
	})
}

func TestFiringsAroundChangesOfTheClocks(t *testing.T) {
	for _, c := range []struct{ expression, zone, from, want string }{
		{"30 * * * *", "Europe/Berlin", "2027-10-30T23:00:00Z", "01:30+02 02:30+02 02:30+01 03:30+01"},
		{"30 * * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "01:30+01 03:30+02 04:30+02 05:30+02"},
		{"*/20 2 * * *", "Europe/Berlin", "2027-03-28T00:59:59Z", "03:00+02 02:00+02 02:20+02 02:40+02"},
		{"0 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "03:00+02 02:00+02 03:00+02 02:00+02"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-31T01:10:00Z", "02:30+01 02:30+01 02:30+01 02:30+01"},
		{"0 0 * * *", "America/Havana", "2027-03-13T12:00:00Z", "01:00-04 00:00-04 00:00-04 00:00-04"},
		{"0 12 * * *", "America/New_York", "2040-12-30T00:00:00Z", "12:00-05 12:00-05 12:00-05 12:00-05"},
	} {
		var got []string
		cal, at := calendar(c.expression, c.zone), must(time.Parse(time.RFC3339, c.from))
		for range 4 {
			next := cal.After(at)
			if got = append(got, next.In(must(time.LoadLocation(c.zone))).Format("15:04-07")); !next.After(at) || next.Sub(at) > 26*time.Hour {
				t.Errorf("%+v: %v follows %v", c, next, at)
			}
			at = next
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: fired at %q", c, got)
		}
	}
}

func TestFiringsAreTheParsersOwnWhereClocksDoNotChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, expression := range []string{"*/7 3-5 * * MON-FRI", "0 0 13 * FRI", "15 10 */2 * 0", "0 0 29 2 *", "@monthly", "5 4 ? JAN,JUL SUN"} {
		ours, theirs := calendar(expression, "Asia/Kolkata"), must(robfig.ParseStandard("TZ=Asia/Kolkata "+expression))
		for range 200 {
			at := time.Unix(1e9+random.Int64N(1e9), random.Int64N(1e9))
			if got, want := ours.After(at), theirs.Next(at); !got.Equal(want) {
				t.Fatalf("%s after %v: %v, want %v", expression, at, got, want)
			}
		}
	}
}

func TestSevenIsSundayAsWellAsZero(t *testing.T) {
	for field, same := range map[string]string{
		"7": "0", "07": "0", "7-7": "0", "7/2": "0", "0,7": "0", "3,7": "0,3", "6-7": "0,6", "fri-7": "0,5,6", "FRI-SUN": "0,5,6",
		"1-7": "0-6", "0-7": "0-6", "1-7/2": "0,1,3,5", "2-7/2": "2,4,6", "0-7/3": "0,3,6", "7-2": "0-2", "7-SUN": "0", "5-7,2": "0,2,5,6",
		"1-7/9223372036854775807": "1",
		// A 7 that is a step is no day, and a step with no end stops on Saturday.
		"*/7": "0", "1/7": "1", "1/2": "1,3,5", "SUN-SUN": "0",
	} {
		for _, rest := range []string{"7 7 7 7 ", "7 7 7 * 7 "} {
			got, want := calendar(rest+field, "UTC").Rule, calendar(rest+same, "UTC").Rule
			if want.Cron = rest + field; got != want {
				t.Errorf("%s is %#v, want %#v", rest+field, got, want)
			}
		}
	}
}

func TestWrongWeekdayIsRefusedAsItWasWritten(t *testing.T) {
	for field, says := range map[string]string{
		"8": "weekday 8 is not from 0 to 7", "6-8": "weekday 8 is not from 0 to 7", "5-7/0": "5-7/0", "5-7/x": "from x",
		"x-7": "from x", "5-6-7": "5-6-7", "5-2": "5-2",
	} {
		if _, err := schedule.Open(schedule.Timing(cron.At("0 9 * * "+field, "UTC"))); err == nil || !strings.Contains(errors.Unwrap(err).Error(), says) {
			t.Errorf("%s: got %v, want %q", field, err, says)
		}
	}
}
