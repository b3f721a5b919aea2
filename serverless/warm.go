package serverless

import (
	"cmp"
	"errors"
	"time"

	"github.com/sagagen/saga/internal/interpreter"
	"github.com/sagagen/saga/serverless/internal/script"
)

// WarmScripts bounds the interpreters that one worker keeps for the definitions. A field that is zero has its default.
type WarmScripts struct {
	// Interpreters is how many there can be, and so how many calls of scripts run at once. The default is 16.
	Interpreters int
	// Memory is the bytes that an interpreter may have after a call. One that has more is replaced. The default is 256 MiB.
	Memory int64
	// Idle is how long an interpreter is kept with no call. The default is a minute.
	Idle time.Duration
}

// WithWarmScripts keeps interpreters running between calls of scripts, in place of a process for each attempt. A script
// is then loaded once, so its module-level state lasts from call to call. The interpreters end when their worker stops.
func WithWarmScripts(limits WarmScripts) Option {
	return option(func(c *config) error {
		if limits.Interpreters < 0 || limits.Memory < 0 || limits.Idle < 0 {
			return errors.New("a limit of WithWarmScripts is negative")
		}
		c.warm = &limits
		return nil
	})
}

// scriptRunner returns what runs the scripts for a worker.
func (c *config) scriptRunner(host interpreter.Host) script.Runner {
	if c.warm == nil {
		return script.Cold{Log: host.Logger}
	}
	pool := script.NewPool(script.Limits{
		Interpreters: cmp.Or(c.warm.Interpreters, 16),
		Memory:       cmp.Or(c.warm.Memory, 256<<20),
		Idle:         cmp.Or(c.warm.Idle, time.Minute),
	}, host.Logger)
	host.OnStop(pool.Stop)
	return pool
}
