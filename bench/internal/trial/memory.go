package trial

import "runtime"

// Memory is what a process has in use after a garbage collection, in bytes.
type Memory struct{ Heap, Stacks float64 }

// InUse returns this process's Memory.
func InUse() Memory {
	runtime.GC() // only once, because each collection may also halve a waiting goroutine's stack
	var s runtime.MemStats
	runtime.ReadMemStats(&s)
	return Memory{float64(s.HeapInuse), float64(s.StackInuse)}
}

// Total is the heap and the stacks together.
func (m Memory) Total() float64 { return m.Heap + m.Stacks }

// Share returns what each of n instances has added since an earlier moment.
func (m Memory) Share(earlier Memory, n int) Memory {
	return Memory{(m.Heap - earlier.Heap) / float64(n), (m.Stacks - earlier.Stacks) / float64(n)}
}
