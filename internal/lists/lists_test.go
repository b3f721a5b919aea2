package lists_test

import (
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/sagagen/saga/internal/lists"
)

func isOdd(n int) bool { return n%2 == 1 }

func twice(n int) []int { return []int{n, n} }

func TestOperationsKeepTheOrderAndTheirInput(t *testing.T) {
	items := []int{2, 3, 2, 1}
	first, found := lists.Find(items, isOdd)
	got := []any{
		lists.Map(items, strconv.Itoa), lists.FlatMap(items[:2], twice), lists.Filter(items, isOdd), lists.Count(items, isOdd),
		first, found, lists.Unique(items),
	}
	want := []any{[]string{"2", "3", "2", "1"}, []int{2, 2, 3, 3}, []int{3, 1}, 2, 3, true, []int{2, 3, 1}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if !slices.Equal(items, []int{2, 3, 2, 1}) {
		t.Errorf("the input has become %v", items)
	}
}

func TestOnlyMapReturnsAnEmptyListThatIsNotNil(t *testing.T) {
	first, found := lists.Find([]int{2}, isOdd)
	got := []any{lists.Map(nil, strconv.Itoa), lists.FlatMap(nil, twice), lists.Filter([]int{2}, isOdd), lists.Unique([]int{}), first, found}
	want := []any{[]string{}, []int(nil), []int(nil), []int(nil), 0, false}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
