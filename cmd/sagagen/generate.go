package main

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"

	"github.com/sagagen/saga/codegen"
)

const generateUsage = `Usage: sagagen [-tags list] [-check] [packages]
       sagagen vet [-tags list] [packages]
       sagagen breaking -against REF [-tags list] [packages]
       sagagen diagram [-tags list] [-workflow name] [packages]

Sagagen writes saga_gen.go in each package that has //saga: directives, and removes it from those that no longer have
any. The default is the package in the current directory. If there is a mistake in any package, it writes nothing.

`

func generate(flags *flag.FlagSet) action {
	check := flags.Bool("check", false, "write nothing, and exit with status 1 if a generated file is out of date")
	return func(ctx context.Context, inv invocation, cfg codegen.Config) int {
		result, err := codegen.Generate(ctx, cfg, flags.Args()...)
		status := inv.report(result.Diagnostics, err)
		for _, file := range result.Files {
			if *check {
				err = checkFresh(file, inv.dir)
			} else {
				err = file.Write()
			}
			if err != nil {
				status = inv.fail(err)
			}
		}
		return status
	}
}

func checkFresh(file codegen.File, dir string) error {
	stale, err := file.Stale()
	if err != nil || !stale {
		return err
	}
	path := file.Path
	if rel, err := filepath.Rel(dir, path); err == nil {
		path = rel
	}
	return fmt.Errorf("%s is out of date; run go generate", path)
}
