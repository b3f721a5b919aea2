package engine

import "slices"

// push is append for the lists that every run has. They begin with room for a short saga, and so seldom have to grow.
func push[List ~[]T, T any](list *List, item T) {
	if *list == nil {
		*list = make(List, 0, 4)
	}
	*list = append(*list, item)
}

// pop takes the first item from a queue. A queue that becomes empty keeps its memory, since most hold one item at a time.
func pop[T any](queue *[]T) T {
	first := (*queue)[0]
	if len(*queue) == 1 {
		*queue = (*queue)[:0]
	} else {
		*queue = (*queue)[1:]
	}
	return first
}

// fromFirst returns a queue from its first element that is still wanted. The others stay until they reach the front, since
// taking each out of the middle would cost quadratic time.
func fromFirst[T any](queue []T, isWanted func(T) bool) []T {
	if i := slices.IndexFunc(queue, isWanted); i >= 0 {
		return queue[i:]
	}
	return queue[:0]
}
