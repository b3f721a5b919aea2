package shop

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sagagen/saga/runtime"
)

const forever = 250 * 365 * 24 * time.Hour

// Plan says what an instance does, such as "reserve lamp; wait; fail". Each action is a verb of buyer.do, and perhaps an
// argument. After "try", an action's error does not fail the workflow. The result lists what the actions have returned.
type Plan string

// Broken has the ids of the instances in which the action "bug" panics, as after a bad deployment.
var Broken sync.Map

type buyer struct {
	shop  ShopSteps
	vault VaultSteps
	buy   BuyWorkflow
	cart  CartWorkflow
}

func (b buyer) follow(ctx runtime.Context, p Plan) (string, error) {
	var results []string
	for action := range strings.SplitSeq(string(p), "; ") {
		action, mayFail := strings.CutPrefix(action, "try ")
		verb, argument, _ := strings.Cut(action, " ")
		result, err := b.do(ctx, verb, argument)
		if err != nil && !mayFail {
			return "", err
		} else if err != nil {
			result = verb + " failed"
		}
		if result != "" {
			results = append(results, result)
		}
	}
	return strings.Join(results, ", "), nil
}

func (b buyer) do(ctx runtime.Context, verb, argument string) (string, error) {
	childID, childPlan := runtime.WithID(ctx.InstanceID()+"."+verb), Plan(strings.ReplaceAll(argument, ", ", "; "))
	switch verb {
	case "reserve":
		r, err := b.shop.Reserve(ctx, argument)
		return r.Key, err
	case "rush":
		r, err := b.shop.Reserve(ctx, argument, runtime.Timeout(20*time.Millisecond))
		return r.Key, err
	case "deliver":
		return "", b.shop.Deliver(ctx, argument)
	case "charge":
		r, err := b.vault.Charge(ctx, 500)
		return r.Key, err
	case "charge-on":
		r, err := b.vault.Charge(ctx, 700, runtime.OnQueue(argument))
		return r.Key, err
	case "wait":
		p, err := WaitForProceed(ctx)
		return p.By, err
	case "glance":
		p, err := WaitForProceed(ctx, runtime.Timeout(time.Millisecond))
		return p.By, err
	case "invoice":
		p, err := WaitForPaid(ctx, argument)
		return fmt.Sprint(p.Cents), err
	case "nap":
		return "", runtime.Sleep(ctx, time.Millisecond)
	case "send":
		return "", SendProceed(ctx, argument, Proceed{By: ctx.InstanceID()})
	case "tag":
		runtime.SetMetadata(ctx, "tag", argument)
		return "", nil
	case "retire":
		runtime.RetirePatch(ctx, argument)
		return "", nil
	case "race":
		return b.race(ctx)
	case "child":
		return b.buy.Execute(ctx, childPlan, childID)
	case "spawn":
		runtime.Go(ctx, func(ctx runtime.Context) (string, error) { return b.buy.Execute(ctx, childPlan, childID) })
		return "", nil
	case "detach":
		return b.buy.Execute(ctx, childPlan, childID, runtime.Detached())
	case "cart":
		basket, err := b.cart.Execute(ctx, argument, childID)
		return strings.Join(basket.Items, " and "), err
	case "bug":
		if _, isBroken := Broken.Load(ctx.InstanceID()); isBroken {
			panic("a bad deployment")
		}
		return "", nil
	case "fail":
		return "", &Declined{Code: 51}
	}
	panic("the plan has the unknown verb " + verb)
}

// race is won by its second function, once that has had a Proceed.
func (b buyer) race(ctx runtime.Context) (string, error) {
	hasReserved := false
	return runtime.Race(ctx,
		func(ctx runtime.Context) (string, error) {
			if _, err := b.shop.Reserve(ctx, "loser"); err != nil {
				return "", err
			}
			hasReserved = true
			return "", runtime.Sleep(ctx, forever)
		},
		func(ctx runtime.Context) (string, error) {
			if err := runtime.Await(ctx, func() bool { return hasReserved }); err != nil {
				return "", err
			}
			if _, err := b.shop.Reserve(ctx, "winner"); err != nil {
				return "", err
			}
			p, err := WaitForProceed(ctx)
			return p.By, err
		})
}
