package sqlstore

import "strings"

// cell is the value of a column: a number, or bytes.
type cell struct {
	isText bool
	text   string
	number int64
}

func (c cell) literal() string {
	if c.isText {
		return blob(c.text)
	}
	return number(c.number)
}

// save queues the update of rows that the transaction has locked. It names only the columns that changed, and each new
// value once, which MySQL runs in about half the time of an upsert of whole rows.
func (c *conn) save(rows ...*row) {
	// Upper bounds for the SQL text around one value, and for the text that a statement has besides its values.
	const perValue, perStatement = 48, 1 << 10
	var u update
	for _, r := range rows {
		if r.onlyAppends() {
			continue
		}
		cells, stored := r.cells(), r.stored.cells()
		if r.stored = r.state; cells == stored {
			continue
		}
		id := blob(r.ID)
		size := len(id) + 1
		for i, cell := range cells {
			if cell != stored[i] {
				size += len(id) + 2*len(cell.text) + perValue
			}
		}
		if u.size+size > c.MaxStatement-perStatement || len(u.ids) == maxTerms {
			u.queueOn(c)
		}
		u.ids, u.size = append(u.ids, id), u.size+size
		for i, cell := range cells {
			if cell != stored[i] {
				u.columns[i].add(cell, id)
			}
		}
	}
	u.queueOn(c)
}

// forceLogFlush queues a change to locked rows, and its reverse. A transaction calls it before it answers that an
// earlier one has done the work: InnoDB shows a commit before it has flushed it, and waits for the log only in a commit
// that writes.
func (c *conn) forceLogFlush(ids ...string) {
	for _, change := range [...]string{"+1", "-1"} {
		c.queue(c.spread("UPDATE "+c.Table("saga_instances", primaryKey)+" SET losses=losses"+change+" WHERE id IN (", blobs(ids), ",", ")")...)
	}
}

// update is one UPDATE of saga_instances in the making.
type update struct {
	ids     []string
	columns [len(changingColumns)]assignment
	size    int // at least that of the ids and values in the statement
}

// assignment is a column's new values, and the ids that get each.
type assignment struct {
	values []cell
	ids    map[cell][]string
}

func (a *assignment) add(value cell, id string) {
	if a.ids == nil {
		a.ids = map[cell][]string{}
	}
	if a.ids[value] == nil {
		a.values = append(a.values, value)
	}
	a.ids[value] = append(a.ids[value], id)
}

// queueOn queues the statement, if there is anything to change, and starts another.
func (u *update) queueOn(c *conn) {
	var set []string
	for i, a := range u.columns {
		switch name := changingColumns[i]; {
		case len(a.values) == 0:
		case len(a.ids[a.values[0]]) == len(u.ids):
			set = append(set, name+"="+a.values[0].literal())
		default:
			cases := make([]string, len(a.values))
			for j, value := range a.values {
				cases[j] = " WHEN id IN (" + strings.Join(a.ids[value], ",") + ") THEN " + value.literal()
			}
			set = append(set, name+"=CASE"+strings.Join(cases, "")+" ELSE "+name+" END")
		}
	}
	if set != nil {
		c.queue("UPDATE " + c.Table("saga_instances", primaryKey) + " SET " + strings.Join(set, ",") +
			" WHERE id IN (" + strings.Join(u.ids, ",") + ")")
	}
	*u = update{}
}
