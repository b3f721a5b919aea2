package main

import (
	"context"
	"flag"
	"io"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/diagram"
)

const diagramUsage = `Usage: sagagen diagram [-tags list] [-workflow name] [packages]

Diagram prints a Mermaid flowchart of the packages' workflows. The default is the package in the current directory.

`

func draw(flags *flag.FlagSet) action {
	workflow := flags.String("workflow", "", "draw only the workflow of this Go or durable `name`")
	return func(ctx context.Context, inv invocation, cfg codegen.Config) int {
		chart, err := diagram.Mermaid(ctx, cfg, *workflow, flags.Args()...)
		if err == nil {
			_, err = io.WriteString(inv.stdout, chart)
		}
		return inv.report(nil, err)
	}
}
