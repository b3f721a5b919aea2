package sqlstore

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

// prefixSearch finds the newest instances of a population whose ids have a prefix that many have.
//
// No index is in the order of both id and time, so there are two ways to do that. To go back in time and skip other ids
// costs a read for each newer instance. To sort the prefix's rows by time costs a read for each of them. The search looks
// a short way back in time first, and chooses by what it sees there.
//
// It narrows a range by replacing a bound and not by adding one, because SQLite seeks by only one bound on each side.
type prefixSearch struct {
	*conn
	population
	filter *storage.Filter
}

// page is a pager.
func (s *prefixSearch) page(after *storage.Position, limit int) ([]storage.Position, error) {
	recently, reads, err := s.recentPeriod(after)
	if err != nil {
		return nil, err
	}
	recent, err := s.goBack(&recently, after, limit)
	if err != nil || len(recent) == limit || reads == 0 {
		return recent, err
	}
	// A prefix that has more rows than this would take long to sort, and the newer instances may well be fewer.
	worthSorting := 100 * fewCandidates
	if len(recent) > 0 {
		// If matches go on at the same rate, going back in time fills the page with this many reads.
		worthSorting = min(worthSorting, reads*limit/len(recent))
	}
	switch fewer, err := s.hasFewerRows(worthSorting); {
	case err != nil:
		return nil, err
	case fewer:
		return s.sort(after, limit)
	default:
		return s.goBack(&s.filter.Selection, after, limit)
	}
}

func (s *prefixSearch) goBack(during *storage.Selection, after *storage.Position, limit int) ([]storage.Position, error) {
	return s.listCandidates(s.byTime(during), " AND "+prefixed(s.filter.Prefix), after, limit)
}

func (s *prefixSearch) sort(after *storage.Position, limit int) ([]storage.Position, error) {
	source := s.byID + " WHERE " + prefixed(s.filter.Prefix)
	return s.listCandidates([]string{source}, s.condition+" AND "+period(&s.filter.Selection), after, limit)
}

// recentPeriod shortens the filter's period so that each source has only few rows in it that come after the position.
// reads is about how many the large sources have there at most. It is 0 if none is large, and the period is then whole.
func (s *prefixSearch) recentPeriod(after *storage.Position) (recently storage.Selection, reads int, err error) {
	var (
		times   []int64
		queries []query
	)
	recently, depth := s.filter.Selection, max(fewCandidates/4, 1)
	for _, source := range s.byTime(&recently) {
		queries = append(queries, column("SELECT created_us FROM "+source+newestFirst(after)+" LIMIT 1 OFFSET "+number(depth), &times))
	}
	if err = s.query(queries...); len(times) > 0 {
		recently.Since = instant(slices.Max(times))
	}
	return recently, len(times) * depth, err
}

// hasFewerRows reports whether the table has fewer than n rows with the prefix. It takes strides, because on Vitess each
// shard sends all the rows that a query skips, and by default refuses to send more than 10,000.
func (s *prefixSearch) hasFewerRows(n int) (bool, error) {
	stride, rest := 4*fewCandidates, prefixed(s.filter.Prefix)
	for ; n > 0; n -= stride {
		var id sql.NullString
		err := s.query(into("SELECT id FROM "+s.byID+" WHERE "+rest+" ORDER BY id LIMIT 1 OFFSET "+number(min(n, stride)-1), &id))
		if err != nil || !id.Valid {
			return true, err
		}
		rest = "id>" + blob(id.String) + " AND " + notPast(s.filter.Prefix)
	}
	return false, nil
}

// prefixed returns the condition that an id has the prefix.
func prefixed(prefix string) string { return "id>=" + blob(prefix) + " AND " + notPast(prefix) }

// notPast returns the condition that an id does not sort after all those that have the prefix.
func notPast(prefix string) string {
	return "id<=" + blob(prefix+strings.Repeat("\xff", max(maxName-len(prefix), 0)))
}
