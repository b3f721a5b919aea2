package engine

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
)

// What code publishes, and the metadata that it sets, are not matched in replay, so such calls can be added and removed
// freely. Replay sets all the old values again. Only the latest under each key counts, and is recorded if it is news.

// StateKey is the key under which a workflow publishes its state. That value alone has a stamp, and goes on to the next run.
const StateKey = "saga.state"

// update is a Published or a MetadataSet that code has asked for.
type update struct {
	history.Event
	key   updateKey
	order int // among all the run's updates
}

type updateKey struct {
	kind history.Kind
	name string
}

// updates has the latest update under each of its keys, in the order in which the keys first came.
type updates struct {
	list []update
	at   map[updateKey]int
}

func (u *updates) add(next update) {
	switch i, isKnown := u.at[next.key]; {
	case !isKnown:
		put(&u.at, next.key, len(u.list))
		u.list = append(u.list, next)
	case u.list[i].order < next.order:
		u.list[i] = next
	}
}

// publisher is a runner's updates, but for those that a tentative scope holds back.
type publisher struct {
	count    int
	shown    map[updateKey]int // the order of the latest update under each key
	metadata map[string]string // the keys that code has set
	news     updates           // those that the machine has yet to collect
}

// show passes an update on to the innermost scope around s that holds updates back, or else to the machine. One that was held
// back does not replace a later one.
func (p *publisher) show(s *scope, u update) {
	for ; s != nil; s = s.parent {
		if s.held != nil {
			s.held.add(u)
			return
		}
	}
	if p.shown[u.key] > u.order {
		return
	}
	put(&p.shown, u.key, u.order)
	for key, value := range u.Metadata {
		put(&p.metadata, key, value)
	}
	p.news.add(u)
}

// release shows what a scope has held back, now that it has succeeded.
func (p *publisher) release(s *scope) {
	held := s.held
	if s.held = nil; held == nil {
		return
	}
	for _, u := range held.list {
		p.show(s, u)
	}
}

// takeNews returns the updates that have been shown since the last call.
func (p *publisher) takeNews() []update {
	news := p.news.list
	p.news = updates{}
	return news
}

func (r *runner) publish(key string, e history.Event) {
	r.publisher.count++
	r.publisher.show(r.current.scope, update{e, updateKey{e.Kind, key}, r.publisher.count})
}

// Publish sets a value that can be read from outside.
func Publish(ctx Context, key string, value any) {
	r := ctx.enter()
	encoded, err := r.encode("the published value "+key, value)
	r.haltOnMisuse(cmp.Or(err, history.CheckName("the key of a published value", key)))
	e := history.Event{Kind: history.Published, Name: key, Payload: encoded.JSON}
	if key == StateKey {
		e.Stamp = encoded.Stamp
	}
	r.publish(key, e)
}

// SetMetadata sets one key of the instance's metadata.
func SetMetadata(ctx Context, key, value string) {
	r := ctx.enter()
	if strings.HasPrefix(key, "saga.") {
		r.haltOnMisuse(errors.New(`the keys of metadata that begin with "saga." are reserved`))
	}
	change := map[string]string{key: value}
	r.haltOnMisuse(history.CheckMetadata(merged(r.metadata(), change)))
	r.publish(key, history.Event{Kind: history.MetadataSet, Metadata: change})
}

// metadata returns the instance's metadata as the current coroutine sees it. The caller must not change the map.
func (r *runner) metadata() map[string]string {
	return r.current.scope.withHeldMetadata(merged(r.start.Metadata, r.publisher.metadata))
}

func (s *scope) withHeldMetadata(metadata map[string]string) map[string]string {
	if s == nil {
		return metadata
	}
	metadata = s.parent.withHeldMetadata(metadata)
	if s.held != nil {
		for _, u := range s.held.list {
			metadata = merged(metadata, u.Metadata)
		}
	}
	return metadata
}

// merged returns the metadata with the changes, and leaves both maps as they are.
func merged(metadata, changes map[string]string) map[string]string {
	if len(changes) == 0 {
		return metadata
	}
	all := make(map[string]string, len(metadata)+len(changes))
	maps.Copy(all, metadata)
	maps.Copy(all, changes)
	return all
}

// isNews reports whether an update would change the state.
func (s *State) isNews(u *update) bool {
	if u.Kind == history.MetadataSet {
		value, isSet := s.metadata[u.key.name]
		return !isSet || value != u.Metadata[u.key.name]
	}
	hasOtherType := u.Name == StateKey && s.PublishedState().Stamp != u.Stamp
	return hasOtherType || string(s.Published[u.Name]) != string(u.Payload)
}

// Metadata returns the instance's metadata, with what the run has set. The caller must not change the map.
func (s *State) Metadata() map[string]string { return s.metadata }

// PublishedState returns the latest value under StateKey. It is the zero value if there is none.
func (s *State) PublishedState() payload.Value {
	return payload.Value{JSON: s.Published[StateKey], Stamp: s.stateStamp}
}
