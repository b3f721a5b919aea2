package sqlstore

// keyRange is the rows whose first column has one of several values, and whose second lies between two, both included.
type keyRange struct {
	keys      []string // as literals
	low, high int64
}

// keyRanges gathers the parts of an index that a query is to read. Keys that have the same bounds share a term, because MySQL
// plans a list of keys much faster than a list of ranges.
type keyRanges struct {
	list    []keyRange
	indexOf map[[2]int64]int // by the bounds
}

func (r *keyRanges) add(key string, low, high int64) {
	bounds := [2]int64{low, high}
	i, ok := r.indexOf[bounds]
	if !ok {
		if r.indexOf == nil {
			r.indexOf = map[[2]int64]int{}
		}
		i = len(r.list)
		r.indexOf[bounds], r.list = i, append(r.list, keyRange{low: low, high: high})
	}
	r.list[i].keys = append(r.list[i].keys, blob(key))
}

// terms returns conditions that select the ranges when they are joined by OR. Each is short enough to leave half of a
// statement for the rest. key is a condition up to the name of the first column, and bounded is the name of the second.
func (r *keyRanges) terms(b *Backend, key, bounded string) (terms []string) {
	half := Backend{MaxStatement: b.MaxStatement / 2}
	for _, each := range r.list {
		bounds := bounded + " BETWEEN " + number(each.low) + " AND " + number(each.high)
		terms = append(terms, half.spread("("+key+" IN (", each.keys, ",", ") AND "+bounds+")")...)
	}
	return terms
}

// exactKeys is keyRanges for rows that are named by an instance's id and one number. A statement that locks needs these: to find
// the end of a range InnoDB locks the row after it, which may be another instance's, inserted by an application's open transaction.
type exactKeys struct {
	numbers []int64
	ids     map[int64][]string // by number, as literals
}

func (k *exactKeys) add(id string, n int64) {
	if k.ids == nil {
		k.ids = map[int64][]string{}
	}
	if k.ids[n] == nil {
		k.numbers = append(k.numbers, n)
	}
	k.ids[n] = append(k.ids[n], blob(id))
}

// terms returns conditions that select the rows when they are joined by OR. column has the numbers.
func (k *exactKeys) terms(b *Backend, column string) (terms []string) {
	half := Backend{MaxStatement: b.MaxStatement / 2}
	for _, n := range k.numbers {
		terms = append(terms, half.spread("(id IN (", k.ids[n], ",", ") AND "+column+"="+number(n)+")")...)
	}
	return terms
}

// span is some of an instance's appends or messages: those with numbers from up to, but not including, to.
type span struct {
	id       string
	from, to int64
}

// rangesOf returns ranges that cover the spans. A row must be read once, so the spans of one instance are merged.
func rangesOf(spans []span) *keyRanges {
	var merged []span
	indexOf := make(map[string]int, len(spans))
	for _, s := range spans {
		if i, ok := indexOf[s.id]; ok {
			merged[i].from, merged[i].to = min(merged[i].from, s.from), max(merged[i].to, s.to)
		} else {
			indexOf[s.id], merged = len(merged), append(merged, s)
		}
	}
	var ranges keyRanges
	for _, s := range merged {
		ranges.add(s.id, s.from, s.to-1)
	}
	return &ranges
}
