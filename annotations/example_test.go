package annotations_test

import (
	"fmt"

	"github.com/sagagen/saga/annotations"
)

func ExampleParse() {
	d, _ := annotations.Parse("//saga:rollback=Refund retries=10 delay=30s")
	rollback := d.(*annotations.Rollback)
	fmt.Printf("%s %+v\n", rollback.Method, rollback.Policy)
	// Output: Refund {Retries:10 Delay:30s Backoff:exponential MaxDelay:1h0m0s Jitter:0.1 Timeout:10m0s Heartbeat:0s Deadline:0s}
}

func ExampleParse_mistakes() {
	_, problems := annotations.Parse("//saga:step retires=3 timeout=30")
	for _, p := range problems {
		fmt.Println(p.Offset, p.Message)
	}
	// Output:
	// 12 unknown option "retires" for //saga:step; did you mean retries?
	// 22 timeout=30: the duration has no unit; write 30s for seconds, or use ms, m, h or d
}
