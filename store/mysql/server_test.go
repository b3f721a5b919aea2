package mysql

import (
	"log/slog"
	"strings"
	"testing"
)

// These settings are global, so a test cannot change them on a server that others share.
func TestWarningNamesTheSettingsThatAreNotDurable(t *testing.T) {
	for _, c := range []struct {
		server server
		want   string
	}{
		{server{flushLog: 1, binlog: true, syncBinlog: 1}, ""},
		{server{flushLog: 1}, ""},
		{server{flushLog: 2}, `" innodb_flush_log_at_trx_commit=2` + "\n"},
		{server{flushLog: 1, binlog: true, syncBinlog: 100}, `" sync_binlog=100` + "\n"},
	} {
		var log strings.Builder
		c.server.warn(t.Context(), collect([]Option{WithLogger(slog.New(slog.NewTextHandler(&log, nil)))}).logger)
		if got := log.String(); !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: logged %q, want it to end in %q", c.server, got, c.want)
		}
	}
}
