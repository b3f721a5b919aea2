package mysql

import (
	"strings"
	"testing"
)

func TestProfileFollowsFromTheVersion(t *testing.T) {
	for version, want := range map[string]profile{
		"8.0.1": mySQL8, "8.4.3-log": mySQL8, "something else": mySQL8, "8.0.40-Vitess": vitess,
		"5.5.5-10.6.0-MariaDB": mariaDB10, "11.0.6-MariaDB": mariaDB10, "11.4.2-MariaDB-ubu2404": mariaDB11,
	} {
		got, err := profileOf(version)
		if err != nil || got.since != want.since || got.sharded != want.sharded {
			t.Errorf("%s: got %+v, %v; want %+v", version, got, err, want)
		}
	}
}

func TestServerWithoutSkipLockedIsRefused(t *testing.T) {
	for _, version := range []string{"5.7.44", "8.0.11-TiDB-v8.5.6", "8.0.0-dmr", "5.7.9-Vitess", "5.5.5-10.5.27-MariaDB"} {
		if _, err := profileOf(version); err == nil || !strings.Contains(err.Error(), version) {
			t.Errorf("%s: got %v, want an error that names the version", version, err)
		}
	}
}
