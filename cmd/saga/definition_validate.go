package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/lists"
	"github.com/sagagen/saga/serverless"
)

// validation is the result of validate. Needs are what valid definitions would lack if they were run as they are.
type validation struct {
	Valid    []string  `json:"valid"`
	Problems []finding `json:"problems"`
	Needs    []finding `json:"needs"`
	Warnings []finding `json:"warnings"`
}

type finding struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// gather adds the problems that err lists, each once. It returns any other error.
func gather(list *[]finding, err error) error {
	problems, ok := errors.AsType[serverless.Problems](err)
	if !ok {
		return err
	}
	addOnce(list, problems)
	return nil
}

// addOnce adds the problems that the list does not have yet.
func addOnce(list *[]finding, problems []serverless.Problem) {
	earlier := *list
	for _, f := range lists.Map(problems, func(p serverless.Problem) finding { return finding(p) }) {
		if !slices.Contains(earlier, f) {
			*list = append(*list, f)
		}
	}
}

func validateCommand(a *app) *cobra.Command {
	var flags definitionFlags
	cmd := &cobra.Command{
		Use: "validate FILE...", GroupID: groupDefinitions,
		Short: "Check definitions, in files or folders",
		Long: "Check definitions, in files or folders, and write every problem as FILE:LINE: MESSAGE. It uses no database and no network.\n" +
			"What a valid definition needs in order to run, such as scripts or secrets, is noted on standard error, and so are warnings.",
		Example: "  saga validate workflows --scripts mocobaas=workflows",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return invalid("FILE is missing; usage: %s", cmd.UseLine())
			}
			v := validation{[]string{}, []finding{}, []finding{}, []finding{}}
			for _, path := range args {
				defs, err := a.loadDefinitions(path, &flags)
				if err != nil {
					err = gather(&v.Problems, err)
				} else {
					v.Valid, err = append(v.Valid, path), gather(&v.Needs, defs.Check())
					addOnce(&v.Warnings, defs.Warnings())
				}
				if err != nil {
					return err
				}
			}
			for _, f := range v.Warnings {
				a.note("warning: %s", plain(serverless.Problem(f).String()))
			}
			for _, f := range v.Needs {
				a.note("note: %s", serverless.Problem(f))
			}
			err := a.show(v, func(p *printer) {
				for _, path := range v.Valid {
					p.line("%s: valid", plain(path))
				}
				for _, f := range v.Problems {
					p.line("%s", plain(serverless.Problem(f).String()))
				}
			})
			if err == nil && len(v.Problems) > 0 {
				err = invalid("not valid: %d of %d", len(args)-len(v.Valid), len(args))
			}
			return err
		},
	}
	flags.addScripts(cmd)
	flags.addSink(cmd, "") // as for serve, so that a definition which serve refuses for want of one gets a note
	return cmd
}
