package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/internal/operator/wire"
	"github.com/sagagen/saga/runtime"
)

// classed gives an error the code of one of the runtime's.
type classed struct {
	error
	class error
}

func (c classed) Unwrap() []error { return []error{c.error, c.class} }

// invalid is an error in how the program was called.
func invalid(format string, args ...any) error {
	return classed{fmt.Errorf(format, args...), runtime.ErrInvalid}
}

// arguments checks a command's arguments against their names. A name in brackets is optional. With --base64, it also
// decodes the first in place.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case len(args) > len(names):
			return invalid("unexpected argument %q; usage: %s", args[len(names)], cmd.UseLine())
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return invalid("%s is missing; usage: %s", names[len(args)], cmd.UseLine())
		}
		if encoded, _ := cmd.Flags().GetBool("base64"); encoded && len(args) > 0 {
			if args[0], err = wire.DecodeID(args[0]); err != nil {
				return invalid("%w", err)
			}
		}
		return nil
	}
}

// takesID sets up a command whose first argument is an id, and completes that with those of the given statuses.
func (a *app) takesID(cmd *cobra.Command, statuses ...runtime.Status) *cobra.Command {
	cmd.Args = arguments(strings.Fields(cmd.Use)[1:]...)
	cmd.Flags().Bool("base64", false, "the id is in base64 for URLs, as under id_base64 in JSON")
	cmd.ValidArgsFunction = a.completeArguments(ids(statuses))
	return cmd
}

// idWords returns the arguments that name an instance, to end a command with.
func idWords(id string) []string {
	switch {
	case strings.ContainsRune(id, 0):
		return []string{"--base64", "--", wire.EncodeID(id)}
	case strings.HasPrefix(id, "-"):
		return []string{"--", id}
	}
	return []string{id}
}

// metadataFlag collects KEY=VALUE pairs. Unlike pflag's own, it leaves commas and quotes alone.
type metadataFlag struct{ pairs *map[string]string }

func (metadataFlag) String() string { return "" }
func (metadataFlag) Type() string   { return "KEY=VALUE" }

func (m metadataFlag) Set(pair string) error {
	key, value, ok := strings.Cut(pair, "=")
	if _, twice := (*m.pairs)[key]; !ok || key == "" || twice {
		return invalid("want KEY=VALUE, and each key once")
	}
	if *m.pairs == nil {
		*m.pairs = map[string]string{}
	}
	(*m.pairs)[key] = value
	return nil
}
