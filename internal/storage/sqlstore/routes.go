package sqlstore

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/internal/storage"
)

// routePage is how many entries of the index one probe reads. A few short lines are then found by a single probe.
const routePage = 8

// routeRange is the values of the column route that lie above one and up to another. An empty upTo is no bound.
type routeRange struct{ after, upTo string }

// rangeOfQueue returns the range that has all of a queue's routes.
func rangeOfQueue(queue string) routeRange { return routeRange{queue + "\x00", queue + "\x01"} }

func (r routeRange) has(route string) bool {
	return r.after < route && (r.upTo == "" || route <= r.upTo)
}

// recentRoutes has the routes that the last search of each range has found. A search that knows where the long lines are can
// step over all of them at once, and so takes one round trip and not one for each.
type recentRoutes struct {
	mu     sync.Mutex
	routes map[routeRange][]string // in order
}

// split cuts the ranges after each route that was last found in them.
func (m *recentRoutes) split(ranges []routeRange) (parts []routeRange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range ranges {
		for _, route := range m.routes[r] {
			parts, r.after = append(parts, routeRange{r.after, route}), route
		}
		parts = append(parts, r)
	}
	return parts
}

// note takes the routes that a search of the ranges has found, in order.
func (m *recentRoutes) note(ranges []routeRange, found []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.routes == nil {
		m.routes = map[routeRange][]string{}
	}
	for _, r := range ranges {
		delete(m.routes, r)
		for _, route := range found {
			if r.has(route) {
				m.routes[r] = append(m.routes[r], route)
			}
		}
	}
}

// Routes implements storage.Offers.
func (s *Store) Routes(ctx context.Context, queues []string) ([]storage.RouteHead, time.Time, error) {
	var ranges []routeRange
	if queues == nil {
		ranges = []routeRange{{}}
	}
	for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
		if (storage.Route{Queue: queue}).IsValid() {
			ranges = append(ranges, rangeOfQueue(queue))
		}
	}
	var now int64
	dues, err := read(ctx, s, func(c *conn) (dues map[string]int64, err error) {
		dues, now, err = c.findRoutes(s.routes.split(ranges))
		return dues, err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	routes := slices.Sorted(maps.Keys(dues))
	s.routes.note(ranges, routes)
	var heads []storage.RouteHead
	for _, route := range routes {
		heads = append(heads, storage.RouteHead{Route: decodeRoute(route), Due: instant(dues[route])})
	}
	return heads, instant(now), nil
}

// findRoutes returns when the first unclaimed offer of each route in the ranges is due, and the time. It reads the start of
// each range, and goes on after the last route that it saw there, so it steps over a line of any length.
func (c *conn) findRoutes(ranges []routeRange) (dues map[string]int64, now int64, err error) {
	dues = map[string]int64{}
	for {
		sizes, lasts := make([]int, len(ranges)), make([]string, len(ranges))
		err := c.query(queriesOf(c.routeProbes(ranges), func(rows *sql.Rows) error {
			var (
				i     int
				route string
				due   int64
			)
			if err := rows.Scan(&i, &route, &due); err != nil || i == len(ranges) {
				now = due
				return err
			}
			if first, ok := dues[route]; !ok || due < first {
				dues[route] = due
			}
			sizes[i], lasts[i] = sizes[i]+1, max(lasts[i], route)
			return nil
		})...)
		var rest []routeRange
		for i, r := range ranges {
			if sizes[i] == routePage && lasts[i] != r.upTo {
				rest = append(rest, routeRange{lasts[i], r.upTo})
			}
		}
		if ranges = rest; err != nil || rest == nil {
			return dues, now, err
		}
	}
}

// routeProbes returns statements for the first entries of each range, which have its index in their first column. One more row
// has the time.
func (c *conn) routeProbes(ranges []routeRange) []string {
	branches := make([]string, len(ranges), len(ranges)+1)
	for i, r := range ranges {
		conditions := []string{"holder=0", "route>" + blob(r.after)}
		if r.upTo != "" {
			conditions = append(conditions, "route<="+blob(r.upTo))
		}
		branches[i] = "SELECT " + number(i) + " AS n,route,due_us FROM (SELECT route,due_us FROM " + c.Table("saga_offers", byHolder) +
			" WHERE " + strings.Join(conditions, " AND ") + " ORDER BY route,due_us LIMIT " + number(routePage) + ") AS w" + number(i)
	}
	branches = append(branches, "SELECT "+number(len(ranges))+" AS n,x'00' AS route,"+c.Now()+" AS due_us")
	return c.unionOfPages(branches)
}

// unclaimedOn returns the table and the condition for a route's unclaimed offers, in the order of due_us.
func (c *conn) unclaimedOn(route string) string {
	return c.Table("saga_offers", byHolder) + " WHERE holder=0 AND route=" + blob(route)
}

// CountOffers implements storage.Offers.
func (s *Store) CountOffers(ctx context.Context, limit int) (list []storage.RouteTally, err error) {
	var tallies map[string]*storage.RouteTally
	err = s.snapshot(ctx, func(c *conn) (err error) {
		tallies, err = c.countOffers(limit)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, route := range slices.Sorted(maps.Keys(tallies)) {
		list = append(list, *tallies[route])
	}
	return list, nil
}

func (c *conn) countOffers(limit int) (map[string]*storage.RouteTally, error) {
	dues, now, err := c.findRoutes([]routeRange{{}})
	if err != nil {
		return nil, err
	}
	var queries []query
	tallies := map[string]*storage.RouteTally{}
	for route, due := range dues {
		t := &storage.RouteTally{Route: decodeRoute(route)}
		if tallies[route] = t; due <= now {
			t.Since = instant(due)
		}
		queries = append(queries, countUpTo(c.unclaimedOn(route)+" AND due_us<="+number(now), limit, &t.Waiting),
			countUpTo(c.unclaimedOn(route)+" AND due_us>"+number(now), limit, &t.Later))
	}
	for _, claimed := range [...]string{"holder<0", "holder>0"} {
		text := "SELECT route,COUNT(*) FROM " + c.Table("saga_offers", byHolder) + " WHERE " + claimed + " GROUP BY route" + unlimited
		queries = append(queries, query{text, func(rows *sql.Rows) error {
			var (
				route string
				n     int
			)
			err := rows.Scan(&route, &n)
			if tallies[route] == nil {
				tallies[route] = &storage.RouteTally{Route: decodeRoute(route)}
			}
			tallies[route].Claimed += n
			return err
		}})
	}
	return tallies, c.query(queries...)
}
