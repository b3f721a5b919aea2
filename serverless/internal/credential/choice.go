package credential

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless/internal/model"
)

// Given is what a definition puts in a request by itself.
type Given struct {
	Function *model.Function
	// Parameters are those that the action has arguments for.
	Parameters []*openapi3.Parameter
}

// fills reports whether the definition has a credential of its own for a place.
func (g Given) fills(s *Security, p place) bool {
	if p == authorization && (g.Function.CallAuth != nil || s.server.User != nil) {
		return true
	}
	return slices.ContainsFunc(g.Parameters, func(q *openapi3.Parameter) bool { return placeOf(q.In, q.Name) == p })
}

// choice is the schemes to apply to a request.
type choice struct {
	schemes []*scheme
	values  map[string]string // of the secrets that were looked up; empty for one that is not set
	// missing says what to set, if the schemes are not enough for the operation.
	missing string
}

// choose prefers an alternative that the definition meets by itself, and then the first whose secrets are set. If there
// is none, it takes the most that it has of any, since the program's HTTP client may add the rest.
func (k *Keeper) choose(ctx context.Context, s *Security, given Given) (choice, error) {
	var open [][]*scheme
	for _, all := range s.alternatives {
		left := lists.Filter(all, func(one *scheme) bool { return !given.fills(s, one.place) })
		if len(left) == 0 {
			return choice{}, nil
		}
		open = append(open, left)
	}
	best := choice{values: map[string]string{}}
	var advice []string
	for _, all := range open {
		var (
			met   []*scheme
			unset []string
		)
		for _, one := range all {
			names, err := k.readAll(ctx, one.secrets(), best.values)
			if err != nil {
				return choice{}, err
			}
			if unset = append(unset, names...); len(names) == 0 {
				met = append(met, one)
			}
		}
		if len(unset) == 0 {
			return choice{schemes: met, values: best.values}, nil
		}
		if advice = append(advice, strings.Join(unset, " and ")); len(met) > len(best.schemes) {
			best.schemes = met
		}
	}
	if s.optional || advice == nil {
		return choice{}, nil
	}
	best.missing = fmt.Sprintf("the operation %s asks for credentials: set %s", s.operation, strings.Join(lists.Unique(advice), ", or "))
	return best, nil
}

// readAll adds secrets to values, and returns those that are not set, in the words that a user knows them by.
func (k *Keeper) readAll(ctx context.Context, names []string, values map[string]string) (unset []string, err error) {
	for _, name := range names {
		if _, done := values[name]; !done {
			if values[name], err = k.read(ctx, name); err != nil {
				return nil, err
			}
		}
		if values[name] == "" {
			unset = append(unset, k.secrets.Prefix+name)
		}
	}
	return unset, nil
}

// read returns nothing for a secret that is not set. A lookup says that with an error, as it does when its store is down.
// So an error counts as one only for a secret that has been read before.
func (k *Keeper) read(ctx context.Context, name string) (string, error) {
	value, err := k.secrets.Lookup(ctx, name)
	if err == nil {
		value = strings.TrimSpace(value) // a secret from a file often ends with a newline
		if value != "" {
			k.found.Store(name, true)
		}
		return value, nil
	}
	if _, before := k.found.Load(name); before || ctx.Err() != nil {
		return "", fmt.Errorf("the secret %s cannot be read: %w", name, err)
	}
	return "", nil
}

// Missing says which secrets a call would lack. It returns nothing if it would lack none, and uses no network.
func (k *Keeper) Missing(ctx context.Context, s *Security, given Given) string {
	c, err := k.choose(ctx, s, given)
	if err != nil {
		return err.Error()
	}
	return c.missing
}
