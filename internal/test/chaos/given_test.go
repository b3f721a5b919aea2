//go:build linux

package chaos

import (
	"flag"
	"testing"
)

var givenDSN = flag.String("chaos.dsn", "", "an empty database on a server that the tests do not control, such as Vitess; it must share this machine's clock")

func TestMoneyIsConservedUnderFaultsOnAGivenServer(t *testing.T) {
	if *givenDSN == "" {
		t.Skip("needs -chaos.dsn")
	}
	c := &mysqlCluster{cluster: newCluster(t, *givenDSN, adminPool(t, *givenDSN))}
	for range 3 {
		p := newProxy(t, *givenDSN)
		c.addWorker(p, sourceVariable+"="+p.dsn)
	}
	c.addServers(*givenDSN, true)
	c.run(append(c.kills(), c.faultsOutsideTheServer()...), c.crashes()...)
}
