package runtime

import (
	"context"
	"errors"
	"log/slog"
)

// Logged returns an Admin that logs the actions which leave no history: Delete, and changes to schedules and versions. A record
// has the user and the reason from As. An action that was refused is not logged, and one that has failed is a warning, since it may
// have taken effect all the same.
func (a *Admin) Logged(log *slog.Logger) *Admin {
	return a.with(func(t *terms) { t.log = log })
}

// logged takes an action that leaves no history. what names the action's target and options, as the attributes of a record.
func (a *Admin) logged(ctx context.Context, action string, take func() error, what ...any) error {
	t := &a.c.terms
	if _, err := t.stamp(); err != nil {
		return err
	}
	err := take()
	if t.log == nil || errors.Is(err, ErrRefused) || errors.Is(err, ErrNotFound) || errors.Is(err, ErrInvalid) {
		return err
	}
	log := t.log.With("action", action).With(what...).With("by", t.order.By, "reason", t.order.Reason)
	if err != nil {
		log.WarnContext(ctx, "an operator's action has failed, and may have taken effect", "error", err)
	} else {
		log.InfoContext(ctx, "an operator has taken an action")
	}
	return err
}
