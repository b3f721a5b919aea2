package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/storage"
)

const (
	// maxInlineOffer is the most data that is read with a candidate, before it is known whether the claim takes it.
	maxInlineOffer = 8 << 10
	// maxAvoided is how many locked instances a search for candidates leaves out by name. One instance may have thousands of
	// offers, which would otherwise be tried page by page.
	maxAvoided = 8
)

// ClaimOffers implements storage.Offers.
//
// As in Claim, candidates are read without locks, and those that are locked or gone are made up for from further down. It locks
// the instances' rows but does not change them. It usually takes three round trips: to find, to lock and to commit.
func (s *Store) ClaimOffers(ctx context.Context, want storage.OfferClaim) ([]storage.ClaimedOffer, error) {
	if want.Holder == 0 {
		return nil, storage.ErrNoHolder
	}
	var c offerClaim
	err := s.transact(ctx, s.db.Changes, func(tx *conn) error {
		c = offerClaim{OfferClaim: want, tx: tx}
		for _, share := range want.Shares {
			if share.IsValid() {
				c.draws = append(c.draws, &offerDraw{route: encodeRoute(share.Route), limit: share.Limit, after: offerCandidate{due: -math.MaxInt64}})
			}
		}
		for {
			c.draws = slices.DeleteFunc(c.draws, func(d *offerDraw) bool { return d.limit <= 0 || d.isExhausted })
			if c.isFull() || len(c.draws) == 0 {
				return c.readLargeData()
			}
			if err := c.takeNext(); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return c.claimed, nil
}

// offerClaim is one try at a call of ClaimOffers. Its Limit and Bytes are what is left of them.
type offerClaim struct {
	storage.OfferClaim
	tx      *conn
	draws   []*offerDraw
	avoided []string // ids of locked instances, as literals
	claimed []storage.ClaimedOffer
}

func (c *offerClaim) isFull() bool { return c.Limit <= 0 || c.Bytes <= 0 }

// offerDraw is what is left of a share.
type offerDraw struct {
	route       string
	limit       int
	after       offerCandidate // the last one that was tried
	page        []offerCandidate
	isExhausted bool
}

type offerCandidate struct {
	due int64
	offerID
}

func (a offerCandidate) compare(b offerCandidate) int {
	return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id), cmp.Compare(a.key, b.key))
}

// nextCandidates gives each draw its next page, and returns the offers on all pages. The earlier draws come first, if there
// are more candidates than the claim may take.
func (c *offerClaim) nextCandidates() (ids []offerID, err error) {
	branches := make([]string, len(c.draws))
	for i, d := range c.draws {
		d.page = nil
		branches[i] = "SELECT " + number(i) + " AS n,due_us,id,offer FROM (SELECT due_us,id,offer FROM " + c.tx.unclaimedOn(d.route) +
			" AND " + c.untried(d) + " ORDER BY due_us,id,offer LIMIT " + number(min(d.limit, c.Limit)) + ") AS w" + number(i)
	}
	err = c.tx.query(queriesOf(c.tx.unionOfPages(branches), func(rows *sql.Rows) error {
		var (
			i    int
			next offerCandidate
		)
		err := rows.Scan(&i, &next.due, &next.id, &next.key)
		c.draws[i].page = append(c.draws[i].page, next)
		return err
	})...)
	for _, d := range c.draws {
		slices.SortFunc(d.page, offerCandidate.compare)
		room := min(d.limit, c.Limit-len(ids))
		d.isExhausted, d.page = len(d.page) < room, d.page[:min(len(d.page), room)]
		for _, next := range d.page {
			ids, d.after = append(ids, next.offerID), next
		}
	}
	return ids, err
}

// untried returns the condition for the offers of a draw's route that are due and are still worth a try.
func (c *offerClaim) untried(d *offerDraw) string {
	due, id := number(d.after.due), blob(d.after.id)
	text := "due_us BETWEEN " + due + " AND " + c.tx.Now()
	if hasTried := d.after.key != 0; hasTried {
		text += " AND (due_us>" + due + " OR id>" + id + " OR id=" + id + " AND offer>" + number(d.after.key) + ")"
	}
	if c.avoided != nil {
		text += " AND +id NOT IN (" + strings.Join(c.avoided, ",") + ")"
	}
	return text
}

// takeNext tries as many candidates as the claim may still take.
func (c *offerClaim) takeNext() error {
	candidates, err := c.nextCandidates()
	if err != nil || len(candidates) == 0 {
		return err
	}
	ids := make([]string, len(candidates))
	for i, k := range candidates {
		ids[i] = k.id
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)

	var now int64
	locked, offers := make(rowSet, len(ids)), make(offerSet, len(candidates))
	smallData := "CASE WHEN size<=" + number(maxInlineOffer) + " THEN data ELSE " + noData + " END"
	queries := append(c.tx.selectRuns(locked, ids, c.tx.LockOrSkip), c.tx.selectOffers(offers, candidates, smallData)...)
	if err := c.tx.query(append(queries, c.tx.clock(&now))...); err != nil {
		return err
	}
	busy := rowSet{}
	missing := slices.DeleteFunc(ids, func(id string) bool { return locked[id] != nil })
	if err := c.tx.query(c.tx.selectRuns(busy, missing, "")...); err != nil {
		return err
	}
	c.avoid(busy)
	c.takeFrom(offers, locked, busy, now)
	return nil
}

func (c *offerClaim) avoid(busy rowSet) {
	for id := range busy {
		c.avoided = append(c.avoided, blob(id))
	}
	c.avoided = c.avoided[max(len(c.avoided)-maxAvoided, 0):]
}

// takeFrom claims what it can of the draws' pages, and deletes the orphans on them.
func (c *offerClaim) takeFrom(offers offerSet, locked, busy rowSet, now int64) {
	var (
		taken   []offerID
		endings offerEndings
		expires int64
	)
	if c.Holder < 0 {
		expires = microsOf(instant(now).Add(c.Term))
	}
	for _, d := range c.draws {
		for _, next := range d.page {
			switch o, r := offers[next.offerID], locked[next.id]; {
			case o == nil || o.Holder != 0 || busy[next.id] != nil:
			case !o.isCurrentIn(r):
				endings.add(o, r)
			case c.isFull():
			case encodeRoute(o.Route) == d.route && o.Due.UnixMicro() == next.due: // or another has taken an orphan's key
				if o.Holder, o.Claimed = c.Holder, instant(now); c.Holder < 0 {
					o.Expires = instant(expires)
				}
				taken = append(taken, next.offerID)
				c.take(d, o, r)
			}
		}
	}
	endings.queueOn(c.tx)
	c.tx.updateOffers("holder="+number(c.Holder)+",claimed_us="+number(now)+",expires_us="+number(expires), taken)
}

func (c *offerClaim) take(d *offerDraw, o *offerRow, r *row) {
	if len(o.Data) != o.size {
		o.Data = nil
	}
	isHalted := r.Status == storage.Paused || r.Status.Ended() || r.statusPosition > r.InboxSeen
	c.claimed = append(c.claimed, storage.ClaimedOffer{StoredOffer: o.StoredOffer, IsHalted: isHalted})
	d.limit--
	c.Limit--
	c.Bytes -= o.size
}

// readLargeData gives their Data to the claimed offers that came without it.
func (c *offerClaim) readLargeData() error {
	var queries []query
	parts := make([]assembly, len(c.claimed))
	for i := range c.claimed {
		if o := &c.claimed[i]; o.Data == nil {
			text := "SELECT size,data FROM " + c.tx.Table("saga_offers", primaryKey) + " WHERE " + offerID{o.ID, o.Key}.condition()
			queries = append(queries, query{text + " ORDER BY part" + unlimited, func(rows *sql.Rows) error {
				var (
					size int
					part sql.RawBytes
				)
				err := rows.Scan(&size, &part)
				parts[i].add(size, part)
				o.Data = parts[i].bytes()
				return err
			}})
		}
	}
	if queries == nil {
		return nil // so that the update travels with the commit
	}
	return c.tx.query(queries...)
}

// selectRuns is selectRows for a caller that changes only offers. It reads what tells whether those are current and may begin,
// so the rows must not be saved.
func (c *conn) selectRuns(set rowSet, ids []string, lock string) []query {
	head := "SELECT id,token,created_us,run_start,status,status_position,inbox_seen FROM " + c.Table("saga_instances", primaryKey) + " WHERE id IN ("
	return queriesOf(c.spread(head, blobs(ids), ",", ")"+unlimited+lock), func(rows *sql.Rows) error {
		var (
			r       row
			created int64
		)
		err := rows.Scan(&r.ID, &r.Token, &created, &r.RunStart, (*string)(&r.Status), &r.statusPosition, &r.InboxSeen)
		r.Created, set[r.ID] = instant(created), &r
		return err
	})
}
