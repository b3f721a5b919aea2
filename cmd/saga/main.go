// Command saga is the operator's command line: it finds, explains and repairs workflow instances, with none of the
// application's code. Run it with --help, or see docs/cli.md.
//
// Results go to standard output, and progress, hints and errors to standard error.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, isTerminal: isTerminal}
	os.Exit(a.execute(ctx, os.Args[1:]))
}
