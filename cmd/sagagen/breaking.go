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

func findBreaking(ctx context.Context, inv invocation) int {
	cfg := codegen.Config{Dir: inv.dir}
	flags := flag.NewFlagSet("sagagen breaking", flag.ContinueOnError)
	tagsFlag(flags, &cfg.Tags)
	ref := flags.String("against", "", "the branch, tag or commit (`REF`) of the oldest code that still has unfinished instances")
	if status, ok := inv.parse(flags, breakingUsage); !ok {
		return status
	}
	switch {
	case *ref == "":
		return inv.misuse(flags, breakingUsage, errors.New("-against is missing; name the git ref to compare with"))
	case strings.HasPrefix(*ref, "-"):
		return inv.misuse(flags, breakingUsage, fmt.Errorf("-against %s: a git ref cannot begin with -; name a branch, a tag or a commit", *ref))
	}
	return inv.report(breaking.Check(ctx, cfg, *ref, flags.Args()...))
}
