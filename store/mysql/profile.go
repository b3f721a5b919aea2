package mysql

import (
	"fmt"
	"slices"
	"strings"
)

// profile is all that the store does differently for one kind of server.
type profile struct {
	// since is the first release that the profile is for.
	since release
	// isolation is the variable that holds a session's isolation level.
	isolation string
	// delete is the server's sqlstore.Dialect.Delete.
	delete func(table string) string
	// sharded says that a statement may be split among several servers. Transactions are then not chained, and writes
	// are not optimistic, because each shard would check only its own rows, against a clock of its own.
	sharded bool
}

type release [3]int

// The profiles. The store needs SKIP LOCKED, which came with MySQL 8.0.1 and MariaDB 10.6.
var (
	vitess    = profile{since: release{8, 0, 1}, isolation: "transaction_isolation", delete: deleteWithHint, sharded: true}
	mariaDB11 = profile{since: release{11, 1, 1}, isolation: "transaction_isolation", delete: deleteWithForcedIndex}
	mariaDB10 = profile{since: release{10, 6, 0}, isolation: "tx_isolation", delete: deleteWithForcedIndex}
	mySQL8    = profile{since: release{8, 0, 1}, isolation: "transaction_isolation", delete: deleteWithHint}
)

// profileOf returns the profile for a server's VERSION(). A server that it does not recognise is taken for MySQL.
func profileOf(version string) (profile, error) {
	if strings.Contains(version, "TiDB") {
		return profile{}, fmt.Errorf("the server is TiDB (%s), which takes no lock for FOR UPDATE SKIP LOCKED, "+
			"so that two workers could run one instance; use MySQL or MariaDB", version)
	}
	var r release
	n, _ := fmt.Sscanf(strings.TrimPrefix(version, "5.5.5-"), "%d.%d.%d", &r[0], &r[1], &r[2]) // the prefix is MariaDB's
	reaches := func(p profile) bool { return slices.Compare(r[:], p.since[:]) >= 0 }
	p := mySQL8
	switch isMariaDB := strings.Contains(version, "MariaDB"); {
	case strings.Contains(version, "Vitess"):
		p = vitess
	case isMariaDB && reaches(mariaDB11):
		p = mariaDB11
	case isMariaDB:
		p = mariaDB10
	}
	if n == len(r) && !reaches(p) {
		return p, fmt.Errorf("the server is version %s; saga needs MySQL 8.0 or MariaDB 10.6, or later", version)
	}
	return p, nil
}
