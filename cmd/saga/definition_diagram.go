package main

import (
	"github.com/spf13/cobra"

	"github.com/sagagen/saga/serverless"
)

func diagramCommand(a *app) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use: "diagram FILE", GroupID: groupDefinitions, Args: definitionFile,
		Short:   "Draw a definition, with its functions, retries and compensation",
		Example: "  saga diagram order.sw.yaml --format svg > order.svg",
		RunE: func(_ *cobra.Command, args []string) error {
			draw := map[string]func(*serverless.Definitions, string) (string, error){
				"mermaid": (*serverless.Definitions).Mermaid, "svg": (*serverless.Definitions).SVG,
			}[format]
			if draw == nil {
				return invalid("--format %q is neither mermaid nor svg", format)
			}
			defs, err := serverless.Load(args[0])
			if err != nil {
				return listed(err)
			}
			text, err := draw(defs, defs.IDs()[0])
			if err != nil {
				return err
			}
			return a.show(map[string]string{"format": format, "diagram": text}, func(p *printer) { p.WriteString(text) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "mermaid", "mermaid or svg")
	return cmd
}
