package serverless

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/backoff"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/cloudevent"
	"github.com/sagagen/saga/serverless/internal/httpcall"
	"github.com/sagagen/saga/serverless/internal/interp"
)

// webhook is the sink that posts events to a URL.
type webhook struct {
	address string

	mu        sync.Mutex
	notBefore time.Time // a Retry-After holds back all events, not only the one that it answered
}

func (h *webhook) post(ctx context.Context, client *http.Client, e Event) error {
	if err := h.observePause(ctx); err != nil {
		return err
	}
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", cloudevent.ContentType)
	response, err := httpcall.Once(client).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the sink's address often has a token in it, which must stay out of the history
	}
	if err != nil {
		return fmt.Errorf("the sink cannot be reached: %w", err)
	}
	if _ = response.Body.Close(); response.StatusCode/100 == 2 { // the body does not matter
		return nil
	}
	err = fmt.Errorf("the sink answered %s", response.Status)
	if response.StatusCode == http.StatusGone {
		return runtime.NonRetryable(err)
	}
	if wait := httpcall.RetryAfter(response.Header); wait > 0 {
		return retryNoSooner(ctx, err, h.pause(wait))
	}
	return err
}

// observePause puts an attempt off while the sink wants a pause. It waits out the last second itself, since a retry that
// is due at the end of the pause may begin a moment early.
func (h *webhook) observePause(ctx context.Context) error {
	wait := h.pause(0)
	switch {
	case wait <= 0:
		return nil
	case wait > time.Second:
		return retryNoSooner(ctx, errors.New("the sink has asked for a pause"), wait)
	}
	return backoff.Sleep(ctx, wait)
}

// pause makes the pause last for at least d more, and returns what is left of it.
func (h *webhook) pause(d time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if until := time.Now().Add(d); d > 0 && until.After(h.notBefore) {
		h.notBefore = until
	}
	return time.Until(h.notBefore)
}

// retryNoSooner never shortens the usual wait. Otherwise a sink that always asks for one second would use up a day's
// retries in half a minute.
func retryNoSooner(ctx context.Context, err error, wait time.Duration) error {
	return runtime.RetryAfter(err, max(wait, interp.ProduceWait(runtime.Step(ctx).Attempt)))
}
