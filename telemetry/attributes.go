package telemetry

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
)

// Dashboards and alerts depend on these names.
const (
	workflowKey = attribute.Key("saga.workflow")
	statusKey   = attribute.Key("saga.status")
	rollbackKey = attribute.Key("saga.rollback")
	stepKey     = attribute.Key("saga.step")
	kindKey     = attribute.Key("saga.kind")
	eventKey    = attribute.Key("saga.event")
	outcomeKey  = attribute.Key("saga.outcome")
	queueKey    = attribute.Key("saga.queue")
	versionKey  = attribute.Key("saga.version")

	// These have too many values for a metric.
	instanceKey    = attribute.Key("saga.instance")
	recipientKey   = attribute.Key("saga.recipient")
	runKey         = attribute.Key("saga.run")
	reopenedKey    = attribute.Key("saga.reopened")
	attemptKey     = attribute.Key("saga.attempt")
	idempotencyKey = attribute.Key("saga.idempotency_key")
)

const maxText = 1024

// text makes stored text fit to export. One string that is not UTF-8 makes an exporter drop its whole batch.
func text(s string) string {
	if len(s) > maxText {
		return strings.ToValidUTF8(s[:maxText], "") + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}
