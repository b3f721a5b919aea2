package main

import (
	"context"
	"flag"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/sagavet"
)

const vetUsage = `Usage: sagagen vet [-tags list] [packages]

Vet reports mistakes in workflows and rollbacks, and stale generated files. The default is the package in the current
directory. The comment "//sagavet:ignore check reason" waives a finding.

`

func vet(flags *flag.FlagSet) action {
	return func(ctx context.Context, inv invocation, cfg codegen.Config) int {
		return inv.report(sagavet.Check(ctx, cfg, flags.Args()...))
	}
}

// calledByGoVet recognizes the three ways in which go vet runs a -vettool: for its version, for its flags, and on the
// description of one package.
func calledByGoVet(args []string) bool {
	return slices.Equal(args, []string{"-V=full"}) || slices.Equal(args, []string{"-flags"}) ||
		len(args) > 0 && strings.HasSuffix(args[len(args)-1], "vet.cfg")
}

// serveGoVet answers go vet, and exits.
func serveGoVet() {
	analyzer := *sagavet.Analyzer
	analyzer.Run = func(pass *analysis.Pass) (any, error) {
		// go vet hands its -tags on to a flag that the driver defines and does not use.
		if tags := flag.Lookup("tags"); tags != nil && tags.Value.String() != "" {
			if err := analyzer.Flags.Set("tags", tags.Value.String()); err != nil {
				return nil, err
			}
		}
		return sagavet.Analyzer.Run(pass)
	}
	unitchecker.Main(&analyzer)
}
