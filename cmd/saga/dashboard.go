package main

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/wire"
)

const (
	defaultListen = "127.0.0.1:7242"
	// minTokenLength puts a token beyond guessing, since nothing limits the tries.
	minTokenLength = 16
	// shutdownGrace is how long requests have to finish after a signal.
	shutdownGrace = 2 * time.Second
)

func dashboardCommand(a *app) *cobra.Command {
	var (
		listen, tokenFile string
		accessFile        string
		hosts             []string
		readOnly          bool
	)
	cmd := &cobra.Command{
		Use: "dashboard", GroupID: groupLook, Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		Short: "Serve the web pages and the JSON API",
		Long: "Serve the web pages and the JSON API, until a signal. Any address but loopback needs a token.\n" +
			"The server speaks plain HTTP, so on a network put TLS in front of it.\n\n" +
			"The access file has a line for each user or worker:\n" +
			"  TOKEN name=ada may=all\n  TOKEN name=on-call may=retry-rollback,pause,resume\n  TOKEN name=support read-only\n  TOKEN queues=pci,gpu",
		Example: "  saga dashboard --read-only\n  saga dashboard --listen :7242 --token-file /run/secrets/saga-token",
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := a.token(cmd, tokenFile)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("access-file") && accessFile == "" {
				return invalid("--access-file is empty")
			}
			entries, err := a.accessEntries(accessFile, token)
			if err != nil {
				return err
			}
			if readOnly && slices.ContainsFunc(entries, accessEntry.isForWorkers) {
				return invalid("--read-only would refuse every call of the workers that have tokens for queues")
			}
			address, err := listenAddress(listen, token != "" || entries != nil)
			if err != nil {
				return err
			}
			a.readOnly = readOnly
			admin, err := a.admin(cmd.Context())
			if err != nil {
				return err
			}
			opts := append(lists.Map(entries, accessEntry.option), dashboard.WithToken(token), dashboard.WithHosts(hosts...), dashboard.WithLogger(a.logger()))
			if readOnly {
				opts = append(opts, dashboard.ReadOnly())
			}
			return a.serveHTTP(cmd.Context(), address, dashboard.New(admin, opts...))
		},
	}
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "the `address`, as HOST:PORT; port 0 picks a free one")
	// No flag takes the token itself, since other users can read a process's arguments.
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "a `file` with the token that visitors need (default the token in $SAGA_DASHBOARD_TOKEN)")
	cmd.Flags().StringVar(&accessFile, "access-file", "", "a `file` of tokens for users and workers, one to a line (default those in $SAGA_DASHBOARD_ACCESS)")
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "answer under this `name` besides loopback, as behind a proxy; can be repeated")
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "refuse every change")
	return cmd
}

// endpoint checks --listen and --token-file, and returns where to listen and the token to ask for, if any.
func (a *app) endpoint(cmd *cobra.Command, listen, tokenFile string) (address, token string, err error) {
	if token, err = a.token(cmd, tokenFile); err != nil {
		return "", "", err
	}
	address, err = listenAddress(listen, token != "")
	return address, token, err
}

// token returns the token that may do everything, or "".
func (a *app) token(cmd *cobra.Command, tokenFile string) (token string, err error) {
	if cmd.Flags().Changed("token-file") && tokenFile == "" {
		return "", invalid("--token-file is empty")
	}
	token = strings.TrimSpace(a.getenv("SAGA_DASHBOARD_TOKEN"))
	if tokenFile != "" {
		if token, err = readSecret("the token file", tokenFile); err != nil {
			return "", err
		}
	}
	if cmp.Or(tokenFile, token) != "" && len(token) < minTokenLength {
		return "", invalid("the token has %d bytes, and needs at least %d; openssl rand -hex 16 makes one", len(token), minTokenLength)
	}
	return token, nil
}

// listenAddress returns what to listen on. It looks up no name, so none can pass for loopback and then lead elsewhere.
func listenAddress(listen string, hasToken bool) (string, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil || port == "" {
		return "", invalid("--listen %q is not HOST:PORT, such as %s", listen, defaultListen)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); !hasToken && (err != nil || !ip.IsLoopback()) {
		return "", invalid("--listen %q is not a loopback address, so it needs a token: give --token-file or SAGA_DASHBOARD_TOKEN", listen)
	}
	return net.JoinHostPort(host, port), nil
}

// serveHTTP says where it listens, and serves until ctx ends.
func (a *app) serveHTTP(ctx context.Context, address string, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(a.logger().Handler(), slog.LevelWarn),
	}
	defer server.Close() //nolint:errcheck // it only cuts off what has outlasted the grace period
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	url := "http://" + listener.Addr().String() + "/"
	if err := a.show(wire.Listening{URL: url}, func(p *printer) { p.line("%s", url) }); err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, stop := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer stop()
	_ = server.Shutdown(grace) // a request that is still open is no failure of the command
	return nil
}
