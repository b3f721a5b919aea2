package mysql_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sagagen/saga/internal/storage"
	"github.com/sagagen/saga/internal/test/chaos"
	"github.com/sagagen/saga/internal/test/testdb"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store/mysql"
)

// authority is a private certificate authority, and a certificate that it has issued for 127.0.0.1, in PEM files.
type authority struct {
	roots                     *x509.CertPool
	caFile, certFile, keyFile string
}

func newAuthority(t *testing.T) authority {
	write := func(kind string, der []byte, err error) string {
		must(t, err)
		path := filepath.Join(t.TempDir(), "file.pem")
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	newKey := func() *ecdsa.PrivateKey {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		return key
	}
	caKey, key, end := newKey(), newKey(), time.Now().Add(24*time.Hour)
	began := time.Now().Add(-time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, NotBefore: began, NotAfter: end,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	a := authority{roots: x509.NewCertPool(), caFile: write("CERTIFICATE", der, err)}
	ca, err = x509.ParseCertificate(der)
	must(t, err)
	a.roots.AddCert(ca)
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}, NotBefore: began, NotAfter: end, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	der, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	a.certFile = write("CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	a.keyFile = write("PRIVATE KEY", der, err)
	return a
}

// The server is set up as a provider's is: its certificate is from a private authority, and its user must use TLS.
func TestManagedServer(t *testing.T) {
	t.Parallel()
	ours, other := newAuthority(t), newAuthority(t)
	server := testdb.StartServer(t, "--ssl-ca="+ours.caFile, "--ssl-cert="+ours.certFile, "--ssl-key="+ours.keyFile)
	admin, dsn := pool(t, server.DSN()), server.User(t, server.Database(t), "ALL")
	cfg, err := driver.ParseDSN(dsn)
	must(t, err)
	user := cfg.User + "@localhost"
	exec(t, admin, "ALTER USER "+user+" REQUIRE SSL")

	t.Run("ProvidersParametersAreHonoured", func(t *testing.T) {
		const plaintext, untrusted, wrongHost = "Access denied", "x509: certificate", "match localhost"
		for parameters, want := range map[string]string{
			"ssl-mode=DISABLED": plaintext, "useSSL=false": plaintext,
			"ssl-mode=PREFERRED": "", "ssl-mode=REQUIRED": "", "sslmode=require": "", "useSSL=true": "", "sslaccept=accept_invalid_certs": "",
			"sslaccept=strict": untrusted, "sslMode=VERIFY_IDENTITY&useSSL=true": untrusted, "tls=true&ssl-mode=REQUIRED": untrusted,
			"ssl-ca=OURS": "", "tls=true&ssl_ca=OURS": "", "sslmode=verify-full&ssl-ca=OURS": "",
			"ssl-ca=OTHER": untrusted, "ssl-mode=VERIFY_CA&ssl-ca=OTHER": untrusted, "ssl-mode=PREFERRED&ssl-ca=OTHER": untrusted,
			"HOST&ssl-ca=OURS": wrongHost, "HOST&ssl-mode=VERIFY_CA&ssl-ca=OURS": "",
		} {
			t.Run(parameters, func(t *testing.T) {
				address := cfg.Addr
				if strings.HasPrefix(parameters, "HOST") {
					address = strings.Replace(address, "127.0.0.1", "localhost", 1)
				}
				url := "mysql://" + cfg.User + ":" + cfg.Passwd + "@" + address + "/" + cfg.DBName + "?" +
					strings.NewReplacer("HOST&", "", "OURS", ours.caFile, "OTHER", other.caFile).Replace(parameters)
				if want != "" {
					refused(t, url, nil, want)
				} else {
					open(t, url).History("a")
				}
			})
		}
	})

	t.Run("RotatedPasswordIsFollowed", func(t *testing.T) {
		var password atomic.Value
		password.Store(cfg.Passwd)
		cfg.Passwd, cfg.TLS = "", &tls.Config{RootCAs: ours.roots}
		must(t, cfg.Apply(driver.BeforeConnect(func(_ context.Context, next *driver.Config) error {
			next.Passwd = password.Load().(string)
			return nil
		})))
		st, err := mysql.OpenConfig(t.Context(), cfg)
		must(t, err)
		t.Cleanup(func() { must(t, st.Close()) })
		f := fixture(t, st)
		f.Equal("the caller's configuration was changed", cfg.MultiStatements, false)

		exec(t, admin, "ALTER USER "+user+" IDENTIFIED BY 'rotated'")
		password.Store("rotated")
		exec(t, admin, "KILL "+value[string](t, admin, "SELECT MAX(id) FROM information_schema.processlist WHERE user='"+cfg.User+"'"))
		f.Start("a", storage.Keep)
		f.Row("a")
	})
}

func TestTLSThatCannotBeHonouredIsRefusedBeforeConnecting(t *testing.T) {
	t.Parallel()
	notPEM := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(notPEM, nil, 0o600))
	// Dialling would give another error.
	dsn := "app:" + secret + "@unix(" + filepath.Join(t.TempDir(), "socket") + ")/bank?"
	for parameters, want := range map[string]string{
		"ssl-mode=" + secret: "tls=", `ssl={"rejectUnauthorized":true}`: "tls=", "sslcert=ca.pem": "tls=", "requireSSL=true": "tls=",
		"verifyServerCertificate=true": "tls=", "TLS=true": "tls=", "ssl-ca=": "tls=", "ssl-mode=VERIFY_CA": "ssl-ca=",
		"tls=false&ssl-mode=REQUIRED": "contradict", "tls=true&useSSL=false": "contradict", "ssl-mode=DISABLED&ssl-ca=" + notPEM: "contradict",
		"ssl-ca=" + notPEM: "no certificate", "ssl-ca=" + notPEM + ".missing": "read the CA file",
	} {
		t.Run(want, func(t *testing.T) { refused(t, dsn+parameters, nil, want) })
	}

	cfg, err := driver.ParseDSN(dsn + "ssl-mode=REQUIRED")
	must(t, err)
	cfg.TLS = new(tls.Config)
	for want, cfg := range map[string]*driver.Config{"is nil": nil, "names no database": driver.NewConfig(), "contradict": cfg} {
		if _, err := mysql.OpenConfig(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestIdleWorkerKeepsTwoConnections(t *testing.T) {
	t.Parallel()
	dsn := testdb.MySQLDSN(t)
	admin, st := pool(t, dsn), testdb.Open(t, dsn)
	admin.SetMaxOpenConns(1)
	connections := func() int {
		return value[int](t, admin, "SELECT COUNT(*)-1 FROM information_schema.processlist WHERE db=DATABASE()")
	}
	w, bank := runtime.NewWorker(st), &journal{db: admin, calls: map[int][]string{}}
	chaos.RegisterTransfer(w, bank)
	chaos.RegisterPayout(w, bank)
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	defer func() {
		stop()
		must(t, <-stopped)
	}()

	must(t, chaos.NewTransferClient(runtime.NewClient(st)).Execute(ctx, chaos.Order{To: 1, Memo: memo}))
	if n := connections(); n <= 2 {
		t.Fatalf("a busy worker has only %d connections", n)
	}
	// The count must stay down through several rounds of the worker's polls and chores.
	for calm := 0; calm < 30; time.Sleep(100 * time.Millisecond) {
		must(t, ctx.Err())
		if calm++; connections() > 2 {
			calm = 0
		}
	}
}
