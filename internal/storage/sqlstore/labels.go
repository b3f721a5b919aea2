package sqlstore

import (
	"database/sql"
	"slices"

	"github.com/sagagen/saga/internal/storage"
)

// labelSets is the labels that instances have, by id.
type labelSets map[string][]storage.Label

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
		sets[id] = append(sets[id], label)
		return err
	})
}

// relabel changes an instance's labels from one set to another. Like messages, labels are deleted by their keys: the row after
// a range may be one that an application's open transaction has inserted.
func (e *effects) relabel(r *row, from, to []storage.Label) {
	for _, label := range from {
		if !slices.Contains(to, label) {
			e.droppedLabels = append(e.droppedLabels, "(id="+blob(r.ID)+" AND digest="+blob(string(label[:]))+")")
		}
	}
	for _, label := range to {
		if !slices.Contains(from, label) {
			e.labels.add(e.labels.next().text(r.ID).bytes(label[:]).numbers(r.Created.UnixMicro()))
		}
	}
}
