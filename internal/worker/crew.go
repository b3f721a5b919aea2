package worker

import "sync/atomic"

// maxSpare is how many goroutines a crew keeps when they have nothing to do.
const maxSpare = 8

// crew has the goroutines on which executions take their turns. It keeps a few for the next turn, because an execution on a
// quiet worker makes its own call to the database, and growing a new stack that deep would delay every commit.
type crew struct {
	handOver chan *execution
	spare    atomic.Int32
}

// run has a goroutine call x.run, and does not wait for that.
func (c *crew) run(x *execution) {
	select {
	case c.handOver <- x:
	default:
		go c.work(x)
	}
}

func (c *crew) work(x *execution) {
	for ; x != nil; x = c.next() {
		x.run()
	}
}

// next returns nil if the goroutine is not needed.
func (c *crew) next() *execution {
	defer c.spare.Add(-1)
	if c.spare.Add(1) > maxSpare {
		return nil
	}
	return <-c.handOver
}

// dismiss ends the spare goroutines. It must follow the end of the last execution.
func (c *crew) dismiss() { close(c.handOver) }
