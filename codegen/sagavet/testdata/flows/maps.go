package flows

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/sagagen/saga/codegen/sagavet/testdata/lib"
	"github.com/sagagen/saga/codegen/sagavet/testdata/shop"
	"github.com/sagagen/saga/runtime"
)

func orderMatters(ctx runtime.Context, bank shop.BankSteps, m map[string]int) string {
	for _, v := range m { // want `a range depends on a map's order.*sorted keys`
		use(bank.Debit(ctx, v))
	}
	for v := range maps.Values(m) { // want `map's order`
		use(runtime.Go(ctx, func(runtime.Context) (int, error) { return v, nil }))
	}
	debit := func(v int) error { return lib.Bill(ctx, bank) }
	for _, v := range m { // want `map's order`
		use(debit(v))
	}
	for _, f := range map[string]*runtime.Future[int]{} { // want `map's order`
		use(f.Get(ctx))
	}
	var keys, late []string
	for k := range m { // want `map's order`
		keys = append(keys, k)
	}
	for k := range m { // want `map's order`
		late = append(late, k)
	}
	use(keys, late[0])
	sort.Strings(late)

	var text, last string
	var sum float64
	var b strings.Builder
	var partial, most int
	for k := range m { // want `map's order`
		text += k
	}
	for k := range m { // want `map's order`
		last = k
	}
	for _, v := range m { // want `map's order`
		sum += float64(v)
	}
	for k := range m { // want `map's order`
		fmt.Fprint(&b, k)
	}
	for k := range m { // want `map's order`
		b.WriteString(k)
	}
	for _, v := range m { // want `map's order`
		if partial += v; partial > 9 {
			break
		}
	}
	for k, v := range m { // want `map's order`
		if v > most {
			most, last = v, k
		}
	}
	use(slices.Collect(maps.Keys(m))) // want `slices.Collect depends on a map's order`
	use(lib.Keys(m))                  // want `lib.Keys leads to a range`
	for k := range m {                // want `map's order`
		return k
	}
	return last
}

func orderDoesNotMatter(ctx runtime.Context, bank shop.BankSteps, m map[string]int) (bool, error) {
	var sum, count, most, least, i int
	var found bool
	var keys []string
	inverse, rates, groups := map[int]string{}, map[string]float64{}, map[int][]string{}
	indexed := make([]string, len(m))
	for k, v := range m {
		double := v * 2
		sum += double
		sum = sum + v
		count++
		least = min(least, v)
		if v > most {
			most = v
		}
		found = found || v == 0
		inverse[v] = k
		rates[k] += 0.5
		groups[v] = append(groups[v], k)
		keys = append(keys, k)
		indexed[i] = k
		i++
		delete(m, k)
		runtime.Logger(ctx).Info("entry", "key", k)
	}
	if len(keys) == 0 {
		return false, nil
	}
	slices.Sort(keys)
	sort.Sort(sort.StringSlice(indexed))
	for _, g := range groups {
		sort.Strings(g)
	}
	for k, v := range m {
		if v < 0 {
			return false, fmt.Errorf("%s is negative", k)
		}
		if k == "wanted" {
			count = v
		}
		if v == 7 {
			return true, nil
		}
	}
	for _, v := range m {
		if v == 0 {
			found = true
			break
		}
	}
	for range m {
		use(bank.Balance(ctx))
	}
	for _, k := range slices.Sorted(maps.Keys(m)) {
		use(bank.Debit(ctx, m[k]))
	}
	values := slices.Collect(maps.Values(m))
	slices.SortFunc(values, func(a, b int) int { return a - b })
	names := lib.Keys(m)
	sort.Strings(names)
	use(names, len(lib.Keys(m)))
	use(keys, values, slices.Max(slices.Collect(maps.Values(m))))
	return found, nil
}
