package mysql

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// These errors quote nothing: in a DSN that does not parse, any part may be the password.
var (
	errDSN        = errors.New("the DSN is not of the form user:password@tcp(host:port)/database or mysql://user:password@host:port/database")
	errURL        = errors.New("the URL is not of the form mysql://user:password@host:port/database; percent-encode any of / ? # % in the password")
	errParameter  = errors.New("a parameter after the DSN's ? has a value that the driver does not accept")
	errNoDatabase = errors.New("the DSN names no database; add one after the slash")
	errCredential = errors.New("the user and the password go before the DSN's @, not among its parameters")
)

var (
	networkName    = regexp.MustCompile(`^[\w.+-]+$`)
	withParameters = regexp.MustCompile(`^(.*\)/[^/?@]*\?)([^@]*)$`)
)

// parseDSN reads a driver's DSN or a mysql:// URL. The address and the database in its result are safe to show.
func parseDSN(dsn string) (*mysql.Config, error) {
	var user *url.Userinfo
	if strings.HasPrefix(strings.ToLower(dsn), "mysql://") {
		u, err := url.Parse(dsn)
		// An @ after the host means that a character in the password ended the host early.
		if err != nil || u.Hostname() == "" || strings.Contains(u.Host, "(") || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
			return nil, errURL
		}
		user = u.User
		dsn = "tcp(" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306")) + ")/" +
			url.PathEscape(strings.TrimPrefix(u.Path, "/")) + "?" + u.RawQuery
	}

	if parts := withParameters.FindStringSubmatch(dsn); parts != nil {
		dsn = parts[1] + strings.ReplaceAll(parts[2], "/", "%2F") // the driver takes the last slash for the database's
	}
	slash := strings.LastIndexByte(dsn, '/') + 1
	database, _, _ := strings.Cut(dsn[slash:], "?")
	cfg, err := driverConfig(dsn[:slash] + database)
	if err != nil || !networkName.MatchString(cfg.Net) || strings.Contains(database, "@") {
		return nil, errDSN
	}
	if cfg, err = driverConfig(dsn); err != nil {
		return nil, errParameter
	}
	if user != nil {
		cfg.User = user.Username()
		cfg.Passwd, _ = user.Password()
	}
	return cfg, vet(cfg)
}

// vet refuses a configuration that cannot work, before anything is sent to a server, and completes its TLS.
func vet(cfg *mysql.Config) error {
	for name := range cfg.Params {
		// The driver would send these to the server in a SET statement, whose error quotes them.
		switch strings.ToLower(name) {
		case "user", "username", "password", "passwd", "pass", "pwd":
			return errCredential
		}
	}
	if cfg.DBName == "" {
		return errNoDatabase
	}
	return adoptForeignTLS(cfg)
}

// driverConfig is mysql.ParseDSN, which panics on a parameter that it has dropped.
func driverConfig(dsn string) (cfg *mysql.Config, err error) {
	defer func() {
		if recover() != nil {
			err = errParameter
		}
	}()
	return mysql.ParseDSN(dsn)
}
