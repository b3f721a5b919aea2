// Sagagen generates saga_gen.go from the //saga: directives in a package. It is usually run by go generate:
//
//	//go:generate go tool sagagen
//
// Usage:
//
//	sagagen [-tags list] [-check] [packages]
//	sagagen vet [-tags list] [packages]
//	sagagen breaking -against REF [-tags list] [packages]
//	sagagen diagram [-tags list] [-workflow name] [packages]
//	go vet -vettool=/path/to/sagagen [packages]
//
// The exit status is 0 on success, 1 for mistakes in the source, stale output, a breaking change or any other failure,
// and 2 for a wrong command line.
//
// This package owns flags, messages and exit statuses. Whatever concerns Go source belongs to package codegen.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/sagagen/saga/codegen"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// An invocation is what a command is run with.
type invocation struct {
	args           []string
	dir            string // the working directory
	stdout, stderr io.Writer
}

// A command is one of the program's jobs.
type command struct {
	usage string
	// define adds the command's own flags, and returns what to do once they are parsed.
	define func(*flag.FlagSet) action
}

// An action returns the exit status.
type action func(context.Context, invocation, codegen.Config) int

// subcommands are chosen by the first argument. Without one, sagagen generates.
var subcommands = map[string]command{"vet": {vetUsage, vet}, "breaking": {breakingUsage, findBreaking}, "diagram": {diagramUsage, draw}}

func main() {
	if calledByGoVet(os.Args[1:]) {
		serveGoVet()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	inv := invocation{args: os.Args[1:], stdout: os.Stdout, stderr: os.Stderr}
	dir, err := os.Getwd()
	if err != nil {
		os.Exit(inv.fail(err))
	}
	inv.dir = dir
	status := run(ctx, inv)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, inv invocation) int {
	cmd := command{generateUsage, generate}
	if len(inv.args) > 0 {
		if sub, ok := subcommands[inv.args[0]]; ok {
			cmd, inv.args = sub, inv.args[1:]
		}
	}

	cfg := codegen.Config{Dir: inv.dir}
	flags := flag.NewFlagSet("sagagen", flag.ContinueOnError)
	flags.Func("tags", "a comma-separated `list` of build tags", func(list string) error {
		cfg.Tags = strings.Fields(strings.ReplaceAll(list, ",", " "))
		return nil
	})
	act := cmd.define(flags)

	switch err := parse(flags, inv.args); {
	case errors.Is(err, flag.ErrHelp):
		printUsage(inv.stdout, flags, cmd.usage)
		return exitOK
	case err != nil:
		return inv.misuse(flags, cmd.usage, err)
	}
	return act(ctx, inv, cfg)
}

func (inv invocation) fail(err error) int {
	fmt.Fprintln(inv.stderr, "sagagen:", strings.TrimSpace(err.Error()))
	return exitFailure
}

// report prints what a command has found, or the error that stopped it, and returns the exit status.
func (inv invocation) report(findings []codegen.Diagnostic, err error) int {
	if err != nil {
		return inv.fail(err)
	}
	for _, finding := range findings {
		fmt.Fprintln(inv.stderr, finding)
	}
	if len(findings) > 0 {
		return exitFailure
	}
	return exitOK
}

// parse reads the flags, and refuses one that would be taken for a package.
func parse(flags *flag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	for _, arg := range flags.Args() {
		if err == nil && strings.HasPrefix(arg, "-") {
			err = fmt.Errorf("%s comes after a package; put flags first", arg)
		}
	}
	return err
}

// misuse reports a wrong command line, and returns the exit status.
func (inv invocation) misuse(flags *flag.FlagSet, usage string, err error) int {
	inv.fail(err)
	printUsage(inv.stderr, flags, usage)
	return exitUsage
}

func printUsage(out io.Writer, flags *flag.FlagSet, usage string) {
	fmt.Fprint(out, usage)
	flags.SetOutput(out)
	flags.PrintDefaults()
}
