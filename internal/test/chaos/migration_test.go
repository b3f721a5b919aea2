//go:build linux

package chaos

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// migrateAtOnce has four processes open a new database, each to start an instance in it. All are held at their first
// CREATE TABLE, so each has found the database empty, and then they are let go together.
func (c *mysqlCluster) migrateAtOnce(*worker) bool {
	dsn := c.server.Database(c.T)
	var (
		processes []*worker
		firsts    []*trap
	)
	for range 4 {
		p := newProxy(c.T, dsn)
		w := &worker{proxy: p, environment: []string{sourceVariable + "=" + p.dsn}, log: filepath.Join(c.TempDir(), "log")}
		processes, firsts = append(processes, w), append(firsts, p.hold("CREATE TABLE"))
		c.launch(w)
	}
	for _, t := range firsts {
		c.awaitSignal("a process to begin migrating", t.sprung)
	}
	victim := processes[0]
	halfway := victim.proxy.hold([...]string{"EXISTS saga_instances", "EXISTS saga_inbox", "INTO saga_schema"}[rand.N(3)])
	for _, t := range firsts {
		t.verdict <- true
	}
	c.awaitSignal("a migration to get halfway", halfway.sprung)
	halfway.verdict <- true
	victim.Kill()

	for _, w := range processes[1:] {
		c.await("a process to finish migrating", w.Ended)
		if err := w.Wait(); err != nil {
			log, _ := os.ReadFile(w.log)
			c.Fatalf("a process that migrated alongside others failed: %v\n%s", err, log)
		}
	}
	database := dsn[strings.LastIndex(dsn, "/")+1:]
	if started := c.number("SELECT COUNT(*) FROM " + database + ".saga_instances"); started < 3 {
		c.Errorf("three processes migrated and started an instance each, and there are %d", started)
	}
	columns := func(schema string) int {
		return c.number("SELECT COUNT(*) FROM information_schema.columns WHERE table_name LIKE 'saga%' AND table_schema=" + schema)
	}
	if got, want := columns("'"+database+"'"), columns("DATABASE()"); got != want {
		c.Errorf("the schema has %d columns, and one that was migrated in peace has %d", got, want)
	}
	c.exec("DROP DATABASE " + database)
	return true
}
