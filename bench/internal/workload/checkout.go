package workload

// Checkout is the saga, for systems that leave undoing to the workflow's own code. step runs one durable step.
func Checkout(o Order, step func(Action, Order) (Order, error)) (Order, error) {
	undo := func(cause error, a Action, in Order) error {
		if _, err := step(a, in); err != nil {
			return err
		}
		return cause
	}
	reserved, err := step(Reserve, o)
	if err != nil {
		return Order{}, err
	}
	charged, err := step(Charge, reserved)
	if err != nil {
		return Order{}, undo(err, Release, o)
	}
	shipped, err := step(Ship, charged)
	if err != nil {
		return Order{}, undo(undo(err, Refund, reserved), Release, o)
	}
	return shipped, nil
}
