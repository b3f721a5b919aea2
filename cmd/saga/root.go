package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/inspect"
	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/store"
)

// The groups of commands in the help.
const (
	groupLook        = "look"
	groupAct         = "act"
	groupDefinitions = "definitions"
	groupSetUp       = "setup"
)

// commands make the subcommands.
var commands = []func(*app) *cobra.Command{
	overviewCommand, listCommand, describeCommand, historyCommand, workflowsCommand, workersCommand, queuesCommand, versionsCommand,
	dashboardCommand,
	startCommand, sendCommand, callCommand, cancelCommand, pauseCommand, resumeCommand, terminateCommand, restartCommand, deleteCommand,
	undoCommand, retryRollbackCommand, skipRollbackCommand, moveCommand, jobCommand, scheduleCommand,
	validateCommand, diagramCommand, runCommand, serveCommand,
	migrateCommand, reindexCommand,
}

// app is one run of the program: its surroundings, the flags that all commands share, and the store once it is open.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	isTerminal     func(stream any) bool

	db, caFile, keysFile string
	json                 bool
	terms                terms

	// readOnly says that the command stores nothing.
	readOnly bool
	// understood says that the arguments have named a command and suit it.
	understood bool

	store *store.Store
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "saga",
		Short:         "Find, explain and repair workflow instances",
		Long:          "Find, explain and repair workflow instances. If something is wrong, begin with: saga overview",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// A script's unset variable must not choose another database.
			if cmd.Flags().Changed("db") && a.db == "" {
				return invalid("--db is empty")
			}
			if cmd.Flags().Changed("db-ca") && a.caFile == "" {
				return invalid("--db-ca is empty")
			}
			a.readOnly, a.understood = cmd.GroupID == groupLook, true
			return nil
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return invalid("%w; see %s --help", err, cmd.CommandPath()) })
	flags := root.PersistentFlags()
	// The environment is not the flag's default, since the help would print its password.
	flags.StringVar(&a.db, "db", "", "a MySQL DSN or URL, or a SQLite file (default $SAGA_DB, or saga.db)")
	flags.StringVar(&a.caFile, "db-ca", "", "connect to MySQL over TLS, and trust the authorities in this PEM `file` (default $SAGA_DB_CA)")
	flags.StringVar(&a.keysFile, "keys-file", "", "a file of keys for encrypted payloads (default $SAGA_KEYS_FILE, or the keys in $SAGA_KEYS)")
	flags.BoolVar(&a.json, "json", false, "write results and errors as JSON")
	root.AddGroup(
		&cobra.Group{ID: groupLook, Title: "Look:"},
		&cobra.Group{ID: groupAct, Title: "Act:"},
		&cobra.Group{ID: groupDefinitions, Title: "Serverless Workflow definitions:"},
		&cobra.Group{ID: groupSetUp, Title: "Set up:"},
	)
	root.SetHelpCommandGroupID(groupSetUp)
	root.SetCompletionCommandGroupID(groupSetUp)
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// Otherwise cobra answers a misspelt shell with the help, which would be installed as the script.
		completion.RunE = func(*cobra.Command, []string) error {
			return invalid("the shell is missing: bash, zsh, fish or powershell")
		}
	}
	return root
}

// execute runs a command, closes the store, and returns the exit status.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the process's own
	err := root.ExecuteContext(ctx)
	if err != nil && !a.understood {
		err = invalid("%w", err)
	}
	if a.store != nil {
		err = errors.Join(err, a.store.Close())
	}
	if err == nil {
		return 0
	}
	if n, ok := errors.AsType[noReply](err); ok {
		return a.reportNoReply(n, args)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	failure := wire.NewError(err)
	a.report(wire.Failure{Error: failure}, failure, args)
	return exitStatus(err)
}

// report writes an error, or with --json the answer that holds it.
func (a *app) report(answer any, failure *wire.Error, args []string) {
	failure.Message = withoutPasswords(failure.Message, args)
	if a.json || slices.Contains(args, "--json") { // a wrong flag ends the parsing of those after it
		_ = wire.Write(a.stderr, answer) // there is nowhere left to report to
	} else {
		fmt.Fprintln(a.stderr, "saga:", plainLines(strings.TrimPrefix(failure.Message, "saga: ")))
	}
}

// admin opens the store, which must exist and be up to date.
func (a *app) admin(ctx context.Context) (*runtime.Admin, error) {
	codecs, err := a.codecs()
	if err != nil {
		return nil, err
	}
	st, err := a.open(ctx, false)
	if err != nil {
		return nil, err
	}
	return runtime.NewAdmin(st, codecs), nil
}

// withAdmin makes a command's RunE of a function that needs the store.
func (a *app) withAdmin(f func(ctx context.Context, admin *runtime.Admin, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		admin, err := a.admin(cmd.Context())
		if err != nil {
			return err
		}
		if isExact, err := cmd.Flags().GetBool("base64"); err == nil && !isExact && len(args) > 0 { // see takesID
			args[0] = inspect.PastedID(cmd.Context(), admin, args[0])
		}
		if cmd.Flags().Lookup("reason") != nil { // see takesReason
			admin = admin.As(a.operator(), a.terms.reason).IfUnchanged(a.terms.revision)
		}
		return f(cmd.Context(), admin, args)
	}
}
