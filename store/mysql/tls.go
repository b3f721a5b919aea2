package mysql

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// tlsMode is how much a DSN asks of TLS. Each mode after disabled is stricter than the one before.
type tlsMode uint8

const (
	unspecified tlsMode = iota
	disabled
	preferred
	required
	verifyCA
	verifyIdentity
)

// foreignModes has the parameters with which other drivers ask for TLS, and their values, both as plain spells them.
var foreignModes = map[string]map[string]tlsMode{
	"sslmode": {
		"disabled": disabled, "disable": disabled, "none": disabled, "preferred": preferred, "prefer": preferred,
		"required": required, "require": required, "verifyca": verifyCA, "verifyidentity": verifyIdentity, "verifyfull": verifyIdentity,
	},
	"sslaccept": {"acceptinvalidcerts": required, "strict": verifyIdentity},
	"usessl":    {"false": disabled, "true": required},
}

// driverModes has the values of the driver's own parameter, tls. Any other names a configuration of the application's.
var driverModes = map[string]tlsMode{"": unspecified, "false": disabled, "preferred": preferred, "skip-verify": required, "true": verifyIdentity}

// aboutTLS matches no variable that a session can set.
var aboutTLS = regexp.MustCompile(`ssl|tls|certificate`)

var (
	errTLSConflict = errors.New("the DSN's parameters for TLS contradict each other; keep only tls= and, if the server needs it, ssl-ca=")
	errNoCA        = errors.New("ssl-mode=VERIFY_CA needs ssl-ca=FILE; for a certificate from a public authority use tls=true")
)

// plain drops the differences between spellings such as ssl-mode, ssl_mode and sslMode.
func plain(s string) string { return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(s)) }

// adoptForeignTLS turns the parameters for TLS that providers put in their URLs into the driver's settings. The driver
// would take them for variables of the session, and so log in without TLS before it failed to set them.
func adoptForeignTLS(cfg *mysql.Config) error {
	var (
		modes  []tlsMode
		caFile string
	)
	for _, name := range slices.Sorted(maps.Keys(cfg.Params)) {
		value := cfg.Params[name]
		switch mode := foreignModes[plain(name)][plain(value)]; {
		case !aboutTLS.MatchString(plain(name)):
			continue
		case mode != unspecified:
			modes = append(modes, mode)
		case plain(name) != "sslca" || value == "":
			return fmt.Errorf("the DSN's parameter %q, or its value, is not supported; ask for TLS with tls=true, "+
				"and name a private authority with ssl-ca=FILE", name)
		case caFile != "":
			return errTLSConflict
		default:
			caFile = value
		}
		delete(cfg.Params, name)
	}
	if modes == nil && caFile == "" {
		return nil
	}
	own, isMode := driverModes[cfg.TLSConfig]
	if isApplications := !isMode || own <= disabled && cfg.TLS != nil; isApplications {
		return errTLSConflict
	}
	modes = append(modes, own)
	mode := slices.Max(modes)
	switch {
	case slices.Contains(modes, disabled) && (mode != disabled || caFile != ""):
		return errTLSConflict
	case caFile == "" && mode == verifyCA:
		return errNoCA
	case caFile != "" && mode == unspecified:
		mode = verifyIdentity
	case caFile != "":
		mode = max(mode, verifyCA)
	}
	return setTLS(cfg, mode, caFile)
}

func setTLS(cfg *mysql.Config, mode tlsMode, caFile string) error {
	if mode == disabled {
		return nil
	}
	cfg.AllowFallbackToPlaintext = mode == preferred
	if cfg.TLS == nil {
		cfg.TLS = new(tls.Config)
	}
	cfg.TLS.InsecureSkipVerify = mode != verifyIdentity
	if caFile == "" {
		return nil
	}
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return fmt.Errorf("read the CA file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(certificates) {
		return fmt.Errorf("the CA file %q has no certificate in PEM form", caFile)
	}
	cfg.TLS.RootCAs = roots
	if mode == verifyCA {
		cfg.TLS.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, roots) }
	}
	return nil
}

// verifyChain checks that one of the roots vouches for a server's certificate, whichever host that is for.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] { // a client's handshake fails earlier if there is none
		intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}
