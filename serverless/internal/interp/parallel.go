package interp

import (
	"fmt"
	"math"
	"strconv"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless/internal/jq"
	"github.com/sagagen/saga/serverless/internal/model"
)

func (r *run) parallel(ctx runtime.Context, s *model.State, f *frame) error {
	enough, err := r.numCompleted(ctx, s, f.data)
	if err != nil {
		return err
	}
	return fork(ctx, f, len(s.Branches), enough, func(ctx runtime.Context, i int, f *frame) error {
		b := s.Branches[i]
		return within(ctx, b.Timeout, fmt.Sprintf("the branch %q", b.Name), func(ctx runtime.Context) error { return r.actions(ctx, b.Actions, f) })
	})
}

// numCompleted returns how many branches must complete. As in a definition, the number may be written as a string.
func (r *run) numCompleted(ctx runtime.Context, s *model.State, data any) (int, error) {
	if s.AtLeastExpr == nil {
		return s.AtLeast, nil
	}
	v, err := r.decide(s.AtLeastExpr, 0, data, r.variables(ctx))
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseFloat(jq.Text(v), 64)
	if err != nil || n != math.Trunc(n) || n < 1 || n > float64(len(s.Branches)) {
		return 0, s.AtLeastExpr.Errorf("numCompleted must be a whole number from 1 to %d, not %s", len(s.Branches), describe(v))
	}
	return int(n), nil
}
