package runtime

// Pivot runs f as a point of no return, for work that cannot be taken back, such as sending a parcel.
//
// If ctx is cancelled already, Pivot returns its error and does not call f. Otherwise neither a cancellation nor the
// workflow's timeout interrupts f. If f returns nil, its steps and the earlier ones are committed, as far as [Commit]
// would reach from here. If it fails, its steps are undone as in a [Scope], and Pivot commits nothing.
//
// An instance that was cancelled meanwhile still ends as cancelled, though what was committed stands.
func Pivot(ctx Context, f func(Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = WithoutCancel(ctx)
	if err := Scope(ctx, f); err != nil {
		return err
	}
	Commit(ctx)
	return nil
}

// Regardless runs f to its end even if ctx is cancelled, for work that must stand whatever becomes of the workflow, such
// as a cancellation fee. If f returns nil, its steps are committed, and the earlier ones stay eligible for a rollback.
// If it fails, its steps are undone as in a [Scope].
func Regardless(ctx Context, f func(Context) error) error {
	return commitOrUndo(WithoutCancel(ctx), f)
}

// Batch is [Map] for items that succeed or fail one by one. It returns an error or nil for each, in the order of the
// items. The steps of an item are committed as soon as f returns nil, and undone as in a [Scope] if f fails. The other
// items go on either way.
//
// Once ctx is cancelled, the items that have not begun get its error. A rollback that fails ends the workflow, as in any
// Scope, and the items that have succeeded still stand.
func Batch[T any](ctx Context, items []T, limit int, f func(Context, T) error) []error {
	// Each item's error is its result, and Map's own context is never cancelled, so Map itself does not fail.
	errs, _ := Map(WithoutCancel(ctx), items, limit, func(_ Context, item T) (result, _ error) {
		if err := ctx.Err(); err != nil {
			return err, nil
		}
		return commitOrUndo(ctx, func(ctx Context) error { return f(ctx, item) }), nil
	})
	return errs
}

// commitOrUndo runs f in a Scope, and commits its steps if it succeeds, also after a cancellation.
func commitOrUndo(ctx Context, f func(Context) error) error {
	return Scope(ctx, func(ctx Context) error {
		if err := f(ctx); err != nil {
			return err
		}
		Commit(WithoutCancel(ctx))
		return nil
	})
}
