// Package lists has the operations on slices that package slices lacks. Each keeps the order of the items, and leaves the
// slice that it is given as it is. The package knows nothing of saga.
package lists

import "slices"

// Map converts each item. It never returns nil, which JSON would write as null.
func Map[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

// FlatMap joins the lists that the items have.
func FlatMap[From, To any](items []From, listOf func(From) []To) []To {
	return slices.Concat(Map(items, listOf)...)
}

// Filter returns the items that are wanted, or nil if none is.
func Filter[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Count returns how many items are wanted.
func Count[T any](items []T, wanted func(T) bool) int { return len(Filter(items, wanted)) }

// Find returns the first item that is wanted. If none is, it returns the zero value and false.
func Find[T any](items []T, wanted func(T) bool) (item T, ok bool) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i], true
	}
	return item, false
}

// Unique returns the first of each set of equal items, or nil if there are no items.
func Unique[T comparable](items []T) []T {
	seen := map[T]bool{}
	return Filter(items, func(item T) bool {
		isFirst := !seen[item]
		seen[item] = true
		return isFirst
	})
}
