package mysql

import (
	"errors"
	"testing"
)

func TestDSNsAndURLsAreRead(t *testing.T) {
	for dsn, want := range map[string][4]string{
		"app:p@ss/w:rd?@tcp(db:3307)/bank?parseTime=true":      {"app", "p@ss/w:rd?", "db:3307", "bank"},
		"app:a)/b?c/d@tcp(db)/bank?loc=Europe/London":          {"app", "a)/b?c/d", "db:3306", "bank"},
		"app@unix(/run/mysql.sock)/bank":                       {"app", "", "/run/mysql.sock", "bank"},
		"mysql://app:p%40ss%2F%23@db/bank?loc=Europe/London":   {"app", "p@ss/#", "db:3306", "bank"},
		"MYSQL://a%3Ab:p@ss@[::1]:3307/my%2Fbank?timeout=1s&x": {"a:b", "p@ss", "[::1]:3307", "my/bank"},
	} {
		cfg, err := parseDSN(dsn)
		if err != nil {
			t.Errorf("%s: %v", dsn, err)
		} else if got := [4]string{cfg.User, cfg.Passwd, cfg.Addr, cfg.DBName}; got != want {
			t.Errorf("%s: got %q, want %q", dsn, got, want)
		}
	}
}

// The errors are constants, so none can hold a part of the DSN.
func TestMalformedDSNIsRefusedWithoutBeingQuoted(t *testing.T) {
	for dsn, want := range map[string]error{
		"":                                      errNoDatabase,
		"app:hunter2@tcp(db)/":                  errNoDatabase,
		"mysql://app:hunter2@db":                errNoDatabase,
		"app:hunter2@tcp(db)":                   errDSN,
		"app:hunter2@db:3306/bank":              errDSN,
		"app:hunter2/bank":                      errDSN,
		"app:hunter2(db)/bank":                  errDSN,
		"app:hun/ter2@tcp(db)":                  errDSN,
		"app:hun@/ter2@tcp(db)":                 errDSN,
		"postgres://app:hunter2@db/bank":        errDSN,
		"app:hunter2@tcp(db)/bank?timeout=soon": errParameter,
		"app:hunter2@tcp(db)/bank?strict=true":  errParameter,
		"tcp(db)/bank?user=app&password=hunter": errCredential,
		"mysql://db/bank?password=hunter2":      errCredential,
		"mysql://app:hun%ter2@db/bank":          errURL,
		"mysql://app:hunter2/bank":              errURL,
		"mysql://app:123/hunter2@db/bank":       errURL,
		"mysql://app:123?hunter2@db/bank":       errURL,
		"mysql://app:123#hunter2@db/bank":       errURL,
		"mysql://app:hunter2@tcp(db:3306)/bank": errURL,
		"mysql://app:hunter2@tcp(db)/bank":      errURL,
	} {
		if _, err := parseDSN(dsn); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", dsn, err, want)
		}
	}
}
