package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/serverless"
)

const doFunction, undoFunction = "do", "undo"

type object = map[string]any

// loadDefinitions returns nil if the program has none.
func loadDefinitions(r *rig.Rig, p *program, l *ledger) *serverless.Definitions {
	var dir string
	for _, n := range p.nodes {
		if n.kind != definition {
			continue
		}
		if dir == "" {
			dir = r.T.TempDir()
		}
		text, err := json.Marshal(documentOf(n))
		r.Must(err)
		r.Must(os.WriteFile(filepath.Join(dir, n.name+".sw.json"), text, 0o600))
	}
	if dir == "" {
		return nil
	}
	opts := []serverless.Option{serverless.WithFunc("ledger", func(ctx context.Context, c serverless.Call) (any, error) {
		if c.Compensates != nil {
			return object{}, l.undo(ctx, c.Compensates.IdempotencyKeys...)
		}
		var req request
		err := json.Unmarshal(c.Data, &req)
		if err == nil {
			_, err = l.do(ctx, p.nodes[req.Node], req)
		}
		return object{}, err
	})}
	if p.compensateOnError {
		opts = append(opts, serverless.CompensateOnError())
	}
	defs, err := serverless.Load(dir, opts...)
	r.Must(err)
	return defs
}

func documentOf(n *node) object {
	var states, compensations []object
	for i, s := range n.body {
		next := "End"
		if i+1 < len(n.body) {
			next = n.body[i+1].name
		}
		doc := object{"name": s.name, "type": "operation", "actions": lists.Map(s.body, actionOf)}
		doc["transition"] = object{"nextState": next, "compensate": s.compensates}
		if s.isHandled {
			doc["onErrors"] = []object{{"errorRef": "Any", "transition": object{"nextState": next, "compensate": s.id%2 == 0}}}
		}
		if s.hasRollback {
			doc["compensatedBy"] = "Undo" + s.name
			compensations = append(compensations, compensationOf(s))
		}
		if states = append(states, doc); s.loops {
			doc["transition"] = object{"nextState": "After" + s.name, "compensate": s.compensates}
			doc["stateDataFilter"] = object{"output": "${ .laps += 1 }"}
			states = append(states, object{
				"name": "After" + s.name, "type": "switch", "defaultCondition": object{"transition": next},
				"dataConditions": []object{{"condition": "${ .laps < 2 }", "transition": n.body[0].name}},
			})
		}
	}
	states = append(states, object{"name": "End", "type": "inject", "data": object{}, "end": true})
	return object{
		"id": n.name, "specVersion": "0.8", "states": append(states, compensations...), "errors": []object{{"name": "Any", "code": "*"}},
		"retries":   []object{{"name": "Again", "delay": "PT1S", "maxAttempts": 3}},
		"functions": []object{{"name": doFunction, "operation": "ledger://bank#do"}, {"name": undoFunction, "operation": "ledger://bank#undo"}},
	}
}

// compensationOf gives some compensations retries, and some a handler that leads to an ordinary state.
func compensationOf(s *node) object {
	action := object{"functionRef": undoFunction}
	if s.id%3 == 0 {
		action["retryRef"] = "Again"
	}
	doc := object{"name": "Undo" + s.name, "type": "operation", "usedForCompensation": true, "actions": []object{action}}
	if s.id%4 == 1 {
		doc["onErrors"] = []object{{"errorRef": "Any", "transition": "End"}}
	}
	return doc
}

func actionOf(n *node) object {
	switch n.kind {
	case step:
		return object{"functionRef": object{"refName": doFunction, "arguments": object{"Node": n.id}}}
	case saga:
		return object{"subFlowRef": n.name, "actionDataFilter": object{"fromStateData": fmt.Sprintf(`${ "%d" }`, n.id), "useResults": false}}
	}
	return object{"subFlowRef": n.name, "actionDataFilter": object{"fromStateData": "${ {} }", "useResults": false}}
}
