package main

import (
	"cmp"
	"errors"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sagagen/saga/runtime"
)

// terms are what every action of one command carries: who asks, why, and what they have seen.
type terms struct {
	user     *string // nil if there is no flag
	reason   string
	revision string
}

// takesReason gives a command the flags that say who has run it and why.
func (a *app) takesReason(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Func("reason", "the `text` that says why, for the history", func(text string) error {
		a.terms.reason = strings.TrimSpace(text)
		return nil
	})
	return a.takesUser(cmd)
}

func (a *app) takesUser(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Func("user", "the `name` that the history has for you (default $SAGA_USER, or your name on this system)", func(name string) error {
		a.terms.user = new(strings.TrimSpace(name))
		return nil
	})
	return cmd
}

// ordersOne is takesID for a command that gives the instance an order.
func (a *app) ordersOne(cmd *cobra.Command, statuses ...runtime.Status) *cobra.Command {
	a.takesID(cmd, statuses...)
	cmd.Flags().Func("if-revision", "refuse unless the instance still has this `revision`, from describe or list --json", func(revision string) error {
		if a.terms.revision = strings.TrimSpace(revision); a.terms.revision == "" {
			return errEmpty
		}
		return nil
	})
	return a.takesReason(cmd)
}

// operator returns the name under which actions are recorded.
func (a *app) operator() string {
	if a.terms.user != nil {
		return *a.terms.user
	}
	if name := strings.TrimSpace(a.getenv("SAGA_USER")); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return cmp.Or(current.Username, current.Uid)
	}
	return a.getenv("USER") // a container's user often has no entry
}

// stepCall is the nth call of a step. n is 0 if it was not given.
type stepCall struct {
	step string
	n    int
}

// parseStepCall reads STEP or STEP#n, also as tables write it, with a space before the number.
func parseStepCall(text string) (stepCall, error) {
	call, isValid := stepCall{step: strings.TrimSpace(text)}, true
	if i := strings.LastIndexByte(call.step, '#'); i >= 0 {
		if n, err := strconv.Atoi(call.step[i+1:]); err == nil {
			call, isValid = stepCall{strings.TrimSuffix(call.step[:i], " "), n}, n >= 1
		}
	}
	if call.step == "" || !isValid {
		return stepCall{}, errors.New("want STEP or STEP#n, with n from 1")
	}
	return call, nil
}

func (c stepCall) String() string {
	if c.n == 0 {
		return c.step
	}
	return c.step + "#" + strconv.Itoa(c.n)
}
