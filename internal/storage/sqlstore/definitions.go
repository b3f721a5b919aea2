package sqlstore

import (
	"bytes"
	"context"
	"errors"

	"github.com/sagagen/saga/internal/storage"
)

// errReplaced rolls back the swap of a definition that another worker has replaced.
var errReplaced = errors.New("the definition has been replaced")

// SwapDefinition implements storage.Definitions.
func (s *Store) SwapDefinition(ctx context.Context, workflow string, old, data []byte) (bool, error) {
	if err := checkWrite(&storage.Write{Workflow: workflow}); err != nil {
		return false, err
	}
	err := s.transact(ctx, s.db.Changes, func(tx *conn) error {
		// Inserting part 0, or touching it if it exists, takes a lock that makes a second writer wait. Vitess has no
		// REPLACE.
		const insert = "INSERT INTO saga_definitions (workflow,part,size,data) VALUES "
		tx.queue(insert + tuple{}.text(workflow).numbers(0, 0).text("").String() + tx.Overwrite("size=size"))
		current, err := tx.definition(workflow)
		if err != nil {
			return err
		}
		if !bytes.Equal(current, old) {
			return errReplaced
		}
		tx.queue(tx.Delete("saga_definitions") + " WHERE workflow=" + blob(workflow) + " AND part>=0")
		parts := tx.insertion(insert)
		parts.addParts(data, workflow)
		parts.queue()
		return nil
	})
	if errors.Is(err, errReplaced) {
		return false, nil
	}
	return err == nil, err
}

// Definition implements storage.Definitions. A client calls it for every event that it sends, so callers share queries.
func (s *Store) Definition(ctx context.Context, workflow string) ([]byte, error) {
	data, err := s.definitions.ask(ctx, workflow)
	return bytes.Clone(data), err
}

// readDefinitions reads each definition once, however often it is named.
func (s *Store) readDefinitions(ctx context.Context, workflows []string) ([][]byte, error) {
	return read(ctx, s, func(c *conn) (answers [][]byte, err error) {
		found := map[string][]byte{}
		for _, workflow := range workflows {
			if _, isRead := found[workflow]; !isRead {
				if found[workflow], err = c.definition(workflow); err != nil {
					return nil, err
				}
			}
			answers = append(answers, found[workflow])
		}
		return answers, nil
	})
}

func (c *conn) definition(workflow string) ([]byte, error) {
	found := map[string]*assembly{}
	err := c.query(query{"SELECT workflow,size,data FROM saga_definitions WHERE workflow=" + blob(workflow) + " ORDER BY part" + unlimited, scanParts(found)})
	if err != nil || found[workflow] == nil {
		return nil, err
	}
	return found[workflow].bytes(), nil
}

// Workflows implements storage.Catalog.
func (s *Store) Workflows(ctx context.Context) ([]string, error) {
	return read(ctx, s, func(c *conn) (names []string, err error) {
		err = c.query(column("SELECT workflow FROM saga_definitions WHERE part=0 ORDER BY workflow"+unlimited, &names))
		return names, err
	})
}
