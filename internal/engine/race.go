package engine

import "errors"

// errLostRace is the cause of a loser's rollback. If that rollback fails, it is the workflow's error too.
var errLostRace = errors.New("saga: another function has won the race")

// race is one call of Race. Each of its functions runs in a scope that is called a branch.
type race struct {
	branches []*scope
	winner   int // negative while there is none
}

// Race runs the functions side by side, and returns the index of the first to succeed, once the steps of all the others have
// been undone. The error is then nil or a continuation. If all fail, the index is negative and the error joins theirs.
func Race(ctx Context, fs []func(Context) error) (winner int, err error) {
	r := ctx.enter()
	if len(fs) == 0 {
		r.haltOnMisuse(errors.New("a Race needs at least one function"))
	}
	contest := &race{winner: -1}
	var tasks []*Task
	for i := 0; i < len(fs) && contest.winner < 0; i++ {
		branch := r.newTentativeScope(ctx)
		branch.defersCommits = true
		contest.branches = append(contest.branches, branch)
		tasks = append(tasks, Go(ctx, func() error {
			return r.runScope(branch, func(inner Context) error { return contest.judge(ctx, i, fs[i](inner)) })
		}))
	}

	errs := make([]error, len(tasks))
	for i, t := range tasks {
		_, _ = First(WithoutCancel(ctx), []*Task{t}) // only a cancellation could fail it
		errs[i] = t.Err()
	}
	if contest.winner >= 0 {
		return contest.winner, errs[contest.winner]
	}
	return -1, errors.Join(errs...)
}

// judge is given what one of the functions has returned, and returns the result of its branch.
func (c *race) judge(ctx Context, i int, err error) error {
	r := ctx.enter()
	switch {
	case c.winner >= 0:
		return errLostRace
	case isFailure(err):
		return err
	}
	c.winner = i
	r.confirmCommits(c.branches[i])
	for _, other := range c.branches {
		if other != c.branches[i] {
			other.ctx.cancel(ErrCancelled, false)
		}
	}
	return err
}
