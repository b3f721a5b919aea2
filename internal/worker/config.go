package worker

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"time"

	"github.com/sagagen/saga/internal/engine"
	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/retention"
	"github.com/sagagen/saga/internal/worker/executor"
	"github.com/sagagen/saga/internal/worker/residency"
)

// leastMemory is the least that MaxMemory may be. A smaller number was probably not meant as bytes.
const leastMemory = 1 << 20

// Observer is told of events once they are durable.
type Observer func(ctx context.Context, id string, state *engine.State, e *history.Event)

// Config is a worker's settings.
type Config struct {
	Lease, Grace, Drain time.Duration
	PollInterval        time.Duration
	// Version is empty unless HasVersion, and then only by mistake.
	Version    string
	HasVersion bool
	// WakeUpAddress is where the worker listens for wake-ups, if it does. SendsWakeUps is for clients too.
	WakeUpAddress string
	SendsWakeUps  bool
	MaxInstances  int
	MaxMemory     int64
	Attempts      executor.Config
	Logger        *slog.Logger
	Codecs        []history.Codec
	Observers     []Observer
	Retention     retention.Periods

	// Users have no options for the rest. Tests replace them.

	// Patience is how long workflow code may run without waiting for anything.
	Patience  time.Duration
	Residency residency.Policy
	// Upkeep returns the upkeep of a lease of the given length.
	Upkeep func(lease time.Duration) Upkeep
}

// Upkeep says how long a lease lasts, and how often its holder does each chore. A chore with no period is never done.
type Upkeep struct{ Term, Renew, Reap, Republish time.Duration }

// Defaults returns the settings that options change. A negative Drain stands for one that follows Grace.
func Defaults() Config {
	return Config{
		Lease: 15 * time.Second, Grace: 30 * time.Second, Drain: -1, MaxInstances: 10_000, Attempts: executor.Config{MaxAttempts: 10_000},
		PollInterval: 25 * time.Millisecond, MaxMemory: defaultMemory(), Patience: 10 * time.Second, Residency: residency.Decide,
		Upkeep: func(lease time.Duration) Upkeep {
			return Upkeep{Term: lease, Renew: lease / 3, Reap: min(lease/4, time.Second), Republish: 15 * time.Second}
		},
	}
}

// defaultMemory leaves half of the process's limit to the application, and to garbage.
func defaultMemory() int64 {
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		return max(limit/2, leastMemory)
	}
	return 2 << 30
}

func (c *Config) check() error {
	if err := history.CheckVersion(c.Version); c.HasVersion && err != nil {
		return fmt.Errorf("WithVersion: %w", err)
	}
	switch {
	case c.Lease < 100*time.Millisecond:
		return fmt.Errorf("WithLease(%s): a lease must be at least 100ms", c.Lease)
	case c.Grace < 0:
		return fmt.Errorf("WithGrace(%s): the grace period cannot be negative", c.Grace)
	case c.PollInterval < minPoll || c.PollInterval > surveyWhileIdle:
		return fmt.Errorf("WithPollInterval(%s): the interval must be between %s and %s", c.PollInterval, minPoll, surveyWhileIdle)
	case c.Retention.Success < 0 || c.Retention.Failure < 0:
		return fmt.Errorf("WithRetention(%s, %s): a period cannot be negative", c.Retention.Success, c.Retention.Failure)
	case c.Retention.Keys != 0 && c.Retention.Keys < retention.MinKeyPeriod:
		return fmt.Errorf("WithEventIDRetention(%s): the period must be at least an hour, or zero to keep ids for ever", c.Retention.Keys)
	case c.MaxInstances < 1:
		return fmt.Errorf("WithMaxInstances(%d): the limit must be at least 1", c.MaxInstances)
	case c.MaxMemory < leastMemory:
		return fmt.Errorf("WithMaxMemory(%d): the limit is in bytes, and must be at least 1 MiB", c.MaxMemory)
	case c.Attempts.MaxAttempts < 1:
		return fmt.Errorf("WithMaxRunningAttempts(%d): the limit must be at least 1", c.Attempts.MaxAttempts)
	}
	return nil
}
