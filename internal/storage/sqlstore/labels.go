package sqlstore

import (
	"database/sql"

	"github.com/sagagen/saga/internal/storage"
)

type labelSet map[storage.Label]struct{}

// labelSets is the labels that instances have, by id.
type labelSets map[string]labelSet

// selectLabels returns the queries that add the instances' labels to sets. Only the holder of an instance's lock changes its
// labels, so a plain read that follows the lock finds them all.
func (c *conn) selectLabels(sets labelSets, ids []string) []query {
	if len(ids) == 0 {
		return nil
	}
	head := "SELECT id,digest FROM " + c.Table("saga_labels", primaryKey) + " WHERE id IN ("
	return queriesOf(c.spread(head, blobs(ids), ",", ")"+unlimited), func(rows *sql.Rows) error {
		var (
			id     string
			digest sql.RawBytes
			label  storage.Label
		)
		err := rows.Scan(&id, &digest)
		copy(label[:], digest)
		if sets[id] == nil {
			sets[id] = labelSet{}
		}
		sets[id][label] = struct{}{}
		return err
	})
}

// relabel changes an instance's labels from the old set, which it uses up. Like messages, labels are deleted by their keys: the
// row after a range may be one that an application's open transaction has inserted.
func (e *effects) relabel(r *row, old labelSet, labels []storage.Label) {
	for _, label := range labels {
		if _, stays := old[label]; !stays {
			e.labels.add(e.labels.next().text(r.ID).bytes(label[:]).numbers(r.Created.UnixMicro()))
		}
		delete(old, label)
	}
	for label := range old {
		e.droppedLabels = append(e.droppedLabels, "(id="+blob(r.ID)+" AND digest="+blob(string(label[:]))+")")
	}
}
