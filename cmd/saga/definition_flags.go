package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// logSink is the value of --sink that only logs events.
const logSink = "log"

// baseURLPair splits the value of --base-url. The document may be a web address with an equals sign of its own.
var baseURLPair = regexp.MustCompile(`(?i)^(.+?)=(https?://.*)$`)

// definitionFlags say what runs the functions of definitions, and what takes their events.
type definitionFlags struct {
	scripts    []string
	baseURLs   []string
	settings   []string
	sink       string
	compensate bool
	warm       int
	warmMiB    uint32
}

func (f *definitionFlags) addScripts(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.scripts, "scripts", nil, "with `SCHEME=DIR`, the operation SCHEME://A#B runs DIR/A/scripts/B.js or B.py; can be repeated")
	cmd.Flags().StringArrayVar(&f.baseURLs, "base-url", nil, "with `DOCUMENT=URL`, call the operations of that OpenAPI document at URL; can be repeated")
}

func (f *definitionFlags) addSink(cmd *cobra.Command, sink string) {
	cmd.Flags().StringVar(&f.sink, "sink", sink, "post produced events to this `URL`, or with \""+logSink+"\" only log them")
}

func (f *definitionFlags) addAll(cmd *cobra.Command, sink string) {
	f.addScripts(cmd)
	f.addSink(cmd, sink)
	cmd.Flags().StringSliceVar(&f.settings, "setting", nil, "the `NAME` of a secret that is only a setting, and is not masked in results; can be repeated")
	cmd.Flags().IntVar(&f.warm, "warm-scripts", 0, "keep up to `N` interpreters running between calls of scripts, in place of a process for each call")
	cmd.Flags().Uint32Var(&f.warmMiB, "warm-memory", 0, "replace a warm interpreter that has more than this many `MiB` after a call (default 256)")
	cmd.Flags().BoolVar(&f.compensate, "compensate-on-error", false, "compensate also after an error that no state handles")
}

// definitionFile checks the arguments of a command that takes one definition.
func definitionFile(cmd *cobra.Command, args []string) error {
	if err := arguments("FILE")(cmd, args); err != nil {
		return err
	}
	if info, err := os.Stat(args[0]); err == nil && info.IsDir() {
		return invalid("%s is a folder: name one definition's file", args[0])
	}
	return nil
}

// loadDefinitions sends what sysout prints to standard error, since it is no result.
func (a *app) loadDefinitions(path string, f *definitionFlags, opts ...serverless.Option) (*serverless.Definitions, error) {
	opts = append(opts, serverless.WithStdout(a.stderr), serverless.WithSettings(f.settings...))
	for _, pair := range f.scripts {
		scheme, dir, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, invalid("--scripts %q is not SCHEME=DIR", pair)
		}
		opts = append(opts, serverless.WithScripts(scheme, dir))
	}
	for _, pair := range f.baseURLs {
		parts := baseURLPair.FindStringSubmatch(pair)
		if parts == nil {
			return nil, invalid("--base-url takes DOCUMENT=URL, with an http or https URL")
		}
		opts = append(opts, serverless.WithBaseURL(parts[1], parts[2]))
	}
	if f.sink == logSink {
		log := a.logger()
		opts = append(opts, serverless.WithSink(func(_ context.Context, e serverless.Event) error {
			log.Info("produced an event", "type", e.Type, "id", e.ID, "data", string(e.Data))
			return nil
		}))
	} else if f.sink != "" {
		opts = append(opts, serverless.WithSinkURL(f.sink))
	}
	switch {
	case f.warm < 0:
		return nil, invalid("--warm-scripts cannot be negative")
	case f.warm > 0:
		opts = append(opts, serverless.WithWarmScripts(serverless.WarmScripts{Interpreters: f.warm, Memory: int64(f.warmMiB) << 20}))
	case f.warmMiB > 0:
		return nil, invalid("--warm-memory needs --warm-scripts")
	}
	if f.compensate {
		opts = append(opts, serverless.CompensateOnError())
	}
	return serverless.Load(path, opts...)
}

// listed puts each of several problems on a line of its own, where an editor finds it.
func listed(err error) error {
	if problems, ok := errors.AsType[serverless.Problems](err); ok && len(problems) > 1 {
		return fmt.Errorf("%d problems:\n%w", len(problems), err)
	}
	return err
}

// definitionWorker returns a worker that has the definitions, and an admin of its store, which is created if need be.
func (a *app) definitionWorker(ctx context.Context, defs *serverless.Definitions, opts ...runtime.WorkerOption) (*runtime.Worker, *runtime.Admin, error) {
	codecs, err := a.codecs()
	if err != nil {
		return nil, nil, err
	}
	st, err := a.open(ctx, true)
	if err != nil {
		return nil, nil, err
	}
	w := runtime.NewWorker(st, append(opts, codecs, runtime.WithLogger(a.logger()))...)
	return w, runtime.NewAdmin(st, codecs), listed(defs.Register(w))
}

// whileWorking calls f while the worker runs, and then waits for the worker to hand its instances back.
func whileWorking(ctx context.Context, w *runtime.Worker, f func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		stopped <- w.Run(ctx)
		stop()
	}()
	err := f(ctx)
	stop()
	if failure := <-stopped; failure != nil {
		return failure
	}
	return err
}
