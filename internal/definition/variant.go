package definition

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sagagen/saga/internal/history"
	"github.com/sagagen/saga/internal/payload"
	"github.com/sagagen/saga/internal/shape"
)

// maxRetired is how many packages that no longer have a worker a definition remembers.
const maxRetired = 8

// Variant is what one build of a workflow takes, with the workers that have that build.
type Variant struct {
	// ID is the same for all builds that take the same.
	ID      string                  `json:"id"`
	Package string                  `json:"package,omitempty"` // its import path, unless the code does not say
	Version string                  `json:"version,omitempty"` // of its workers
	Pinned  bool                    `json:"pinned,omitempty"`  // the runs that they begin stay on that version
	Input   *shape.Shape            `json:"input"`
	Events  map[string]*shape.Shape `json:"events,omitempty"`
	// Nilable lists the events whose types are pointers.
	Nilable []string `json:"nilable,omitempty"`
	// Replies has an entry for each event that is a call, with the outline of its reply.
	Replies map[string]*shape.Shape `json:"replies,omitempty"`
	// Keys names the field by which waits pick an event, for the events that have one.
	Keys map[string]string `json:"keys,omitempty"`
	// StartRules are its directive's, and KeyMember is the JSON name of the field that their Key names, if it has a plain one.
	StartRules StartRules `json:"start_rules,omitzero"`
	KeyMember  string     `json:"key_member,omitempty"`

	// Workers are the leases that were alive when the definition was last written.
	Workers []int64 `json:"workers,omitempty"`
}

// NewVariant returns a variant with no workers.
func NewVariant(pkg string, input *shape.Shape, events map[string]*shape.Shape, nilable ...string) Variant {
	return Variant{Package: pkg, Input: input, Events: events, Nilable: nilable}.identified()
}

// WithRules returns the variant with its Replies and Keys. It must have no workers.
func (v Variant) WithRules(replies map[string]*shape.Shape, keys map[string]string) Variant {
	v.Replies, v.Keys = replies, keys
	return v.identified()
}

// WithVersion returns the variant for workers of a version. It must have no workers.
func (v Variant) WithVersion(version string, isPinned bool) Variant {
	v.Version, v.Pinned = version, isPinned
	return v.identified()
}

func (v Variant) identified() Variant {
	v.ID = ""
	data, _ := json.Marshal(v) // cannot fail: shapes are plain data
	v.ID = shape.Digest(data)
	return v
}

// PackageDigest returns what histories keep of an import path. It is empty for none.
func PackageDigest(path string) string {
	if path == "" {
		return ""
	}
	digest, ok := packageDigests.Load(path)
	if !ok {
		digest, _ = packageDigests.LoadOrStore(path, shape.Digest([]byte(path)))
	}
	return digest.(string)
}

var packageDigests sync.Map // every start asks

// Variants is a list of one workflow's variants.
type Variants []Variant

// AllVariants returns the workflow's variants. A definition of format 1 is its own only one.
func (w *Workflow) AllVariants() Variants {
	if len(w.Variants) > 0 {
		return w.Variants
	}
	v := Variant{Input: w.Input, Events: map[string]*shape.Shape{}}
	for _, e := range w.Events {
		v.Events[e.Name] = e.Shape
	}
	return Variants{v}
}

// Where returns the variants that keep accepts.
func (vs Variants) Where(keep func(Variant) bool) Variants {
	return slices.DeleteFunc(slices.Clone(vs), func(v Variant) bool { return !keep(v) })
}

// Live returns the variants that one of the live workers has.
func (vs Variants) Live(alive []int64) Variants {
	return vs.Where(func(v Variant) bool {
		return slices.ContainsFunc(v.Workers, func(id int64) bool { return slices.Contains(alive, id) })
	})
}

// Current returns the variants of the live workers or, if there are none, those of the last workers.
func (vs Variants) Current(alive []int64) Variants {
	if live := vs.Live(alive); len(live) > 0 {
		return live
	}
	if last := vs.Where(func(v Variant) bool { return len(v.Workers) > 0 }); len(last) > 0 {
		return last
	}
	return vs
}

// Of returns the variants of the package that has the digest.
func (vs Variants) Of(digest string) Variants {
	return vs.Where(func(v Variant) bool { return digest != "" && PackageDigest(v.Package) == digest })
}

// At returns the variants of a version's workers.
func (vs Variants) At(version string) Variants {
	return vs.Where(func(v Variant) bool { return v.Version == version })
}

// HaveStartRules reports whether any of the variants has rules for starting it.
func (vs Variants) HaveStartRules() bool {
	return slices.ContainsFunc(vs, func(v Variant) bool { return v.StartRules != StartRules{} })
}

// Packages returns the import paths that the variants name, in order.
func (vs Variants) Packages() (paths []string) {
	for _, v := range vs {
		if v.Package != "" {
			paths = append(paths, v.Package)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Join returns the variants once a worker has joined own, and the workers that are not alive have left. A variant with no
// worker is kept only if it is the last of its package, whose instances may be waiting for it to come back.
func (vs Variants) Join(own Variant, worker int64, alive []int64) Variants {
	joined := slices.Clone(vs)
	if !slices.ContainsFunc(joined, func(v Variant) bool { return v.ID == own.ID }) {
		joined = append(joined, own)
	}
	for i := range joined {
		v := &joined[i]
		v.Workers = slices.DeleteFunc(slices.Clone(v.Workers), func(id int64) bool { return !slices.Contains(alive, id) && id != worker })
		if v.ID == own.ID && !slices.Contains(v.Workers, worker) {
			v.Workers = append(v.Workers, worker)
		}
	}
	known := joined.Where(func(v Variant) bool { return len(v.Workers) > 0 }).Packages()
	var kept Variants
	retired := 0
	for _, v := range slices.Backward(joined) {
		if len(v.Workers) == 0 {
			if v.Package == "" || slices.Contains(known, v.Package) || retired == maxRetired {
				continue
			}
			known = append(known, v.Package)
			retired++
		}
		kept = append(kept, v)
	}
	slices.Reverse(kept)
	return kept
}

// EventNames returns the events that any of the variants takes, in order.
func (vs Variants) EventNames() []string {
	names := map[string]bool{}
	for _, v := range vs {
		for name := range v.Events {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// TakingInput returns the variants that take an input. If none does, it says why the last one does not.
func (vs Variants) TakingInput(input payload.Value) (takers Variants, err error) {
	for _, v := range vs {
		if err = payload.Check(input, v.Input); err == nil {
			takers = append(takers, v)
		}
	}
	if len(takers) > 0 {
		return takers, nil
	}
	return nil, err
}

// WithCall returns the variants in which an event is a call.
func (vs Variants) WithCall(event string) Variants {
	return vs.Where(func(v Variant) bool {
		_, isCall := v.Replies[event]
		return isCall
	})
}

// KeyOf returns the name of an event's key field in the latest variant that has one, or "".
func (vs Variants) KeyOf(event string) string {
	for _, v := range slices.Backward(vs) {
		if field := v.Keys[event]; field != "" {
			return field
		}
	}
	return ""
}

// NotACall returns the error for a sender who waits for the reply to an event that has none.
func NotACall(workflow, event string) error {
	return fmt.Errorf("the event %s of the workflow %s has no reply, so send it instead of calling it", event, workflow)
}

// AcceptMessage is Accept for an EventReceived. If its sender waits for a reply, only the variants that give one count.
func (vs Variants) AcceptMessage(workflow string, e *history.Event) (history.Acceptance, error) {
	if e.Call == "" {
		return vs.Accept(workflow, e.Name, e.Value())
	}
	if answering := vs.WithCall(e.Name); len(answering) > 0 {
		return answering.Accept(workflow, e.Name, e.Value())
	}
	if slices.Contains(vs.EventNames(), e.Name) {
		return history.Acceptance{}, NotACall(workflow, e.Name)
	}
	return vs.Accept(workflow, e.Name, e.Value()) // it says which events there are
}

// Accept returns the record that some of the variants take an event, or says why none does.
func (vs Variants) Accept(workflow, event string, value payload.Value) (history.Acceptance, error) {
	var (
		takers []*shape.Shape
		misfit error
	)
	for _, v := range vs {
		s, listed := v.Events[event]
		if !listed {
			continue
		}
		if err := payload.Check(value, s); err != nil {
			misfit = err
		} else if string(value.JSON) == "null" && s.IsStructWithFields() && !slices.Contains(v.Nilable, event) {
			misfit = errors.New("it is a nil pointer")
		} else if !slices.ContainsFunc(takers, func(taker *shape.Shape) bool { return taker.Fingerprint() == s.Fingerprint() }) {
			takers = append(takers, s)
		}
	}
	switch listed := vs.EventNames(); {
	case len(takers) == 1 && !value.WrittenWith(takers[0]):
		return history.Acceptance{Workflow: workflow, Shape: takers[0].Fingerprint()}, nil
	case len(takers) > 0:
		return history.Acceptance{Workflow: workflow}, nil
	case misfit != nil:
		return history.Acceptance{}, fmt.Errorf("the payload is not that of the event %s: %w", event, misfit)
	case len(listed) == 0:
		return history.Acceptance{}, fmt.Errorf("the workflow %s does not list the event %q, or any other; add events=%[2]s to its directive", workflow, event)
	default:
		return history.Acceptance{}, fmt.Errorf("the workflow %s does not list the event %q; it takes %s", workflow, event, strings.Join(listed, ", "))
	}
}
