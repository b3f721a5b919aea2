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

// A command returns its exit status.
type command func(context.Context, invocation) int

// subcommands are chosen by the first argument. Without one, sagagen generates.
var subcommands = map[string]command{"vet": vet, "breaking": findBreaking, "diagram": draw}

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
	if len(inv.args) > 0 {
		if sub, ok := subcommands[inv.args[0]]; ok {
			inv.args = inv.args[1:]
			return sub(ctx, inv)
		}
	}
	return generate(ctx, inv)
}

func (inv invocation) fail(err error) int {
	fmt.Fprintln(inv.stderr, "sagagen:", strings.TrimSpace(err.Error()))
	return exitFailure
}

// report prints the outcome of a check, and returns the exit status.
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

// parse reads the flags. If the command should not go on, because of -h or a mistake, it returns the exit status and
// false.
func (inv invocation) parse(flags *flag.FlagSet, usage string) (status int, ok bool) {
	flags.SetOutput(io.Discard)
	err := flags.Parse(inv.args)
	for _, arg := range flags.Args() {
		if err == nil && strings.HasPrefix(arg, "-") {
			err = fmt.Errorf("%s comes after a package; put flags first", arg)
		}
	}
	switch {
	case err == nil:
		return exitOK, true
	case errors.Is(err, flag.ErrHelp):
		printUsage(inv.stdout, flags, usage)
		return exitOK, false
	}
	return inv.misuse(flags, usage, err), false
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

// tagsFlag defines -tags as the go command has it.
func tagsFlag(flags *flag.FlagSet, tags *[]string) {
	flags.Func("tags", "a comma-separated `list` of build tags", func(list string) error {
		*tags = strings.Fields(strings.ReplaceAll(list, ",", " "))
		return nil
	})
}
