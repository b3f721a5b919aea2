package main

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/dashboard"
	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

const eventsPath = "/api/v1/cloudevents"

func serveCommand(a *app) *cobra.Command {
	var (
		flags             definitionFlags
		listen, tokenFile string
		emptyReplies      bool
	)
	cmd := &cobra.Command{
		Use: "serve DIR", GroupID: groupDefinitions, Args: arguments("DIR"),
		Short: "Be a worker for a folder of definitions",
		Long: "Be a worker for a folder of definitions, until a signal. It also serves the dashboard and its JSON API, and takes\n" +
			"CloudEvents at " + eventsPath + ". The database is created if need be. Any address but loopback needs a token.",
		Example: "  saga serve workflows --scripts mocobaas=workflows --sink https://broker.example.com/events",
		RunE: func(cmd *cobra.Command, args []string) error {
			address, token, err := a.endpoint(cmd, listen, tokenFile)
			if err != nil {
				return err
			}
			var opts []serverless.Option
			if emptyReplies {
				opts = append(opts, serverless.WithEmptyReplies())
			}
			defs, err := a.loadDefinitions(args[0], &flags, opts...)
			if err != nil {
				return listed(err)
			}
			w, admin, err := a.definitionWorker(cmd.Context(), defs)
			if err != nil {
				return err
			}
			pages, events := dashboard.New(admin, dashboard.WithToken(token)), guarded(token, emptyReplies, defs.Router(w))
			a.note("Serving %s.", strings.Join(defs.IDs(), ", "))
			return whileWorking(cmd.Context(), w, func(ctx context.Context) error {
				if err := awaitPublished(ctx, admin, defs.IDs()); err != nil {
					return err
				}
				return a.serveHTTP(ctx, address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == eventsPath {
						events.ServeHTTP(w, r)
					} else {
						pages.ServeHTTP(w, r)
					}
				}))
			})
		},
	}
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "the `address`, as HOST:PORT; port 0 picks a free one")
	cmd.Flags().StringVar(&tokenFile, "token-file", "", "a `file` with the token that callers need (default the token in $SAGA_DASHBOARD_TOKEN)")
	cmd.Flags().BoolVar(&emptyReplies, "empty-replies", false, "answer CloudEvents with a status and no body, as a Knative broker needs")
	flags.addAll(cmd, "")
	return cmd
}

// awaitPublished waits for the worker to store what the API checks a start against, so that the first is not refused.
func awaitPublished(ctx context.Context, admin *runtime.Admin, ids []string) error {
	for {
		known, _ := admin.Workflows(ctx) // the worker logs trouble with the database, and outlasts it
		names := lists.Map(known, func(w runtime.WorkflowInfo) string { return w.Name })
		if !slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(names, id) }) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// guarded admits whom the dashboard's API does. With no token, a name other than loopback's is a web page's, whose site
// has been pointed at this machine. The handshake of a webhook delivers nothing, and its sender need not bring a token.
func guarded(token string, emptyReplies bool, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, why string) {
			if emptyReplies {
				w.WriteHeader(status)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = wire.Write(w, wire.Failure{Error: &wire.Error{Code: wire.CodeRefused, Message: why}}) // the caller may have gone
		}
		given := webhookToken(r)
		got, host := sha256.Sum256([]byte(given)), (&url.URL{Host: r.Host}).Hostname()
		ip, _ := netip.ParseAddr(host) // a name gives the zero address
		needsToken := token != "" && (r.Method != http.MethodOptions || given != "")
		switch {
		case token == "" && !ip.IsLoopback() && !strings.EqualFold(host, "localhost"):
			refuse(http.StatusMisdirectedRequest, "with no token, events are taken only under a loopback name")
		case needsToken && subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(http.StatusUnauthorized, "send the token as Authorization: Bearer TOKEN")
		default:
			w.Header().Set("Cache-Control", "private") // the URL may have the token in it
			next.ServeHTTP(w, r)
		}
	})
}

// webhookToken returns the token of a request, from either of the places that CloudEvents webhooks have for it.
func webhookToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return r.URL.Query().Get("access_token")
}
