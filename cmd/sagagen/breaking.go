package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/breaking"
)

const breakingUsage = `Usage: sagagen breaking -against REF [-tags list] [packages]

Breaking compares the packages with themselves at a git ref, and reports each change that would harm an unfinished
instance. The default is the package in the current directory. The comment "//sagabreaking:ignore name reason" waives
the findings that end in [name].

`

func findBreaking(flags *flag.FlagSet) action {
	ref := flags.String("against", "", "the branch, tag or commit (`REF`) of the oldest code that still has unfinished instances")
	return func(ctx context.Context, inv invocation, cfg codegen.Config) int {
		switch {
		case *ref == "":
			return inv.misuse(flags, breakingUsage, errors.New("-against is missing; name the git ref to compare with"))
		case strings.HasPrefix(*ref, "-"):
			return inv.misuse(flags, breakingUsage, fmt.Errorf("-against %s: a git ref cannot begin with -; name a branch, a tag or a commit", *ref))
		}
		return inv.report(breaking.Check(ctx, cfg, *ref, flags.Args()...))
	}
}
