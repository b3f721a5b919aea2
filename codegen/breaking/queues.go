package breaking

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/sagagen/saga/codegen/internal/model"
	"github.com/sagagen/saga/codegen/internal/typed"
)

// compareQueues compares the services of two versions of a handler. A history has the queue on which each step began, and the
// step's retries and its rollback go there whatever the directive says now. A step that began on no queue follows its handler,
// so gaining one is safe.
func (c *comparison) compareQueues(old, today *service) {
	if old.Queue == "" || old.Queue == today.Queue {
		return
	}
	change, queues := "no queue=", fmt.Sprintf("%q", old.Queue)
	if today.Queue != "" {
		change, queues = "queue="+today.Queue, fmt.Sprintf("%q, %q", today.Queue, old.Queue)
	}
	c.report(today.Spec.Pos(), old.Spec.Name.Name+".queue",
		"%s now has %s, but unfinished instances still send the steps and rollbacks of %s to the queue %q, where they would wait for ever; "+
			"call %s(w, h, %s) until those instances have ended, and waive this",
		today.Spec.Name, change, old.Spec.Name, old.Queue, today.Prefix.Serve(), queues)
}

func isOnQueue(obj types.Object) bool { return typed.Qualified(obj) == model.RuntimePath+".OnQueue" }

// queuedServices returns those of a workflow's services whose attempts may go to a queue. If it may use runtime.OnQueue, that is
// all whose steps it calls, since the source does not show which call an option reaches.
func (p *program) queuedServices(w *workflow) (queued []*service) {
	choosesQueues := p.bodies.hasQueueInVariable || slices.ContainsFunc(p.bodies.reached(w.fn), func(fn *types.Func) bool { return isOnQueue(fn) })
	for _, s := range w.services() {
		if s.Queue != "" || choosesQueues && slices.Contains(w.takes, s) {
			queued = append(queued, s)
		}
	}
	return queued
}
