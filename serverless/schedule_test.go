package serverless_test

import (
	"strings"
	"testing"

	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/serverless"
)

func TestAWorkerTakesEveryScheduleThatLoads(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ id, schedule, refused string }{
		{"w", "R/PT1.5M", ""},
		{strings.Repeat("w", 200), "{cron: '@hourly', timezone: Asia/Tokyo}", ""},
		{"w", "R/PT1.5S", "must be a whole number of seconds"},
		{"w", "'@every 1h'", "write it like R/PT2H"},
		{"w", "{cron: '@every 1h'}", "give it as an interval"},
		{"w", "'R/2030-01-01T00:00:00+24:00/PT1H'", "is not a time"},
		{strings.Repeat("w", 201), "R/PT1H", "at most 200 bytes"},
	} {
		defs, err := serverless.Load(folder(t, "w.yaml", "id: "+c.id+"\nstart: {schedule: "+c.schedule+"}\n"+oneState))
		if c.refused != "" {
			wantError(t, err, c.refused)
			continue
		}
		must(t, err)
		sagatest.Run(t, func(t *testing.T, env *sagatest.Env) { must(t, defs.Register(env.Worker())) })
	}
}
