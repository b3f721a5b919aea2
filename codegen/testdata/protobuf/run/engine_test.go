package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/scratch/copied"
	"github.com/sagagen/saga/scratch/desk"
	"github.com/sagagen/saga/scratch/edits"
	"github.com/sagagen/saga/scratch/edits/declared"
	"github.com/sagagen/saga/scratch/edits/renamed"
	pb "github.com/sagagen/saga/scratch/proto"
	"github.com/sagagen/saga/scratch/shop"
	"github.com/sagagen/saga/scratch/vault"
)

// till records the messages that its handlers are given.
type till struct {
	result *vault.Receipt
	given  []proto.Message
}

func (t *till) Charge(ctx context.Context, order *pb.Order) (*vault.Receipt, error) {
	t.given = append(t.given, order)
	var progress *vault.Receipt
	if found, err := runtime.LastCheckpoint(ctx, &progress); found || err != nil {
		return progress, err
	}
	return nil, errors.Join(errors.New("try again from the checkpoint"), runtime.Checkpoint(ctx, t.result))
}

func (t *till) Refund(_ context.Context, order *pb.Order, receipt *vault.Receipt) error {
	t.given = append(t.given, order, receipt)
	return nil
}

func (t *till) Return(_ context.Context, paid shop.Paid) error {
	t.given = append(t.given, paid)
	return nil
}

func openShop(env *sagatest.Env, result *vault.Receipt) (*till, shop.BuyClient) {
	handlers := &till{result: result}
	shop.RegisterBuy(env.Worker(), handlers)
	shop.RegisterFile(env.Worker())
	return handlers, shop.NewBuyClient(env.Client())
}

// buy starts an instance, sends it the event and waits for its result.
func buy(t *testing.T, client shop.BuyClient, order *pb.Order, paid shop.Paid) (*vault.Receipt, error) {
	t.Helper()
	instance := must(client.Start(t.Context(), order))
	if err := instance.SendPaid(t.Context(), paid); err != nil {
		t.Fatal(err)
	}
	return instance.Result(t.Context())
}

func wantMessages(t *testing.T, got []proto.Message, want ...proto.Message) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	for i := range want {
		if !proto.Equal(got[i], want[i]) {
			t.Errorf("message %d is %v, want %v", i, got[i], want[i])
		}
	}
}

var byCard = &pb.Paid{By: &pb.Paid_Card{Card: &pb.Card{}}}

func TestMessagesPassThroughStepsCheckpointsChildrenAndSideEffects(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		handlers, client := openShop(env, receipt())
		result := must(buy(t, client, order(), byCard))
		wantMessages(t, append(handlers.given, result), order(), order(), receipt())
	})
}

func TestRollbacksGetTheParameterTheOutputAndTheEvent(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		handlers, client := openShop(env, receipt())
		byVoucher := &pb.Paid{By: &pb.Paid_Voucher{Voucher: "v"}}
		if _, err := buy(t, client, order(), byVoucher); !errors.Is(err, shop.ErrVoucher) {
			t.Errorf("it ended with %v", err)
		}
		wantMessages(t, handlers.given[2:], byVoucher, order(), receipt())
	})
}

func TestNilMessagesStayNil(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		handlers, client := openShop(env, nil)
		result := must(buy(t, client, nil, byCard))
		wantMessages(t, append(handlers.given, result), (*pb.Order)(nil), (*pb.Order)(nil), (*vault.Receipt)(nil))
	})
}

func TestAnUntypedClientSendsJSONAndIsRefusedAWrongMessage(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		handlers, _ := openShop(env, receipt())
		ctx, client := t.Context(), env.Client()
		id := must(client.Start(ctx, "Buy", json.RawMessage(`{"orderId": "o", "voucher": "v"}`)))
		if err := client.Send(ctx, id, "Paid", receipt()); !errors.Is(err, runtime.ErrInvalid) {
			t.Errorf("sending a receipt as Paid gave %v", err)
		}
		if err := client.Send(ctx, id, "Paid", json.RawMessage(`{"card": {}}`)); err != nil {
			t.Fatal(err)
		}
		var result vault.Receipt
		if err := client.Result(ctx, id, &result); err != nil {
			t.Fatal(err)
		}
		wantMessages(t, []proto.Message{handlers.given[0], &result}, &pb.Order{OrderId: "o", Method: &pb.Order_Voucher{Voucher: "v"}}, receipt())
	})
}

func TestARepeatedStartFindsItsInstanceAfterAFieldWasAdded(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		edits.RegisterHoldBefore(env.Worker())
		start := func(in proto.Message) error {
			_, err := env.Client().Start(t.Context(), "Hold", in, runtime.WithID("hold-1"))
			return err
		}
		if err := errors.Join(start(&edits.Before{Amount: 5}), start(&edits.Added{Amount: 5})); err != nil {
			t.Error(err)
		}
		if err := start(&edits.Added{Amount: 6}); !errors.Is(err, runtime.ErrAlreadyExists) {
			t.Errorf("another amount gave %v", err)
		}
	})
}

func TestTextThatIsNotUTF8IsRefusedAtTheStartAndLoggedInARun(t *testing.T) {
	var log bytes.Buffer
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		_, client := openShop(env, vault.Receipt_builder{Id: proto.String("caf\xe9")}.Build())
		if _, err := client.Start(t.Context(), &pb.Order{OrderId: "caf\xe9"}); !errors.Is(err, runtime.ErrInvalid) {
			t.Errorf("the start gave %v", err)
		}
		if result := must(buy(t, client, order(), byCard)); result.GetId() != "caf\uFFFD" {
			t.Errorf("the result is %v", result)
		}
	}, runtime.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	if !strings.Contains(log.String(), "id has text that is not UTF-8") {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestAnEventThatIsAMessageByValueStillArrives(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		copied.RegisterSell(env.Worker())
		instance := must(copied.NewSellClient(env.Client()).Start(t.Context()))
		if err := errors.Join(instance.SendSwiped(t.Context(), copied.Swiped{Token: "t"}), instance.SendSold(t.Context(), pb.Line{Cents: 5})); err != nil {
			t.Fatal(err)
		}
		if cents := must(instance.Result(t.Context())); cents != 5 {
			t.Errorf("got %d", cents)
		}
	})
}

func TestReplayFailsAfterARenameUntilItIsDeclared(t *testing.T) {
	var exported []byte
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		edits.RegisterHoldBefore(env.Worker())
		must(edits.NewHoldBeforeClient(env.Client()).Execute(t.Context(), &edits.Before{Amount: 5}, runtime.WithID("hold-1")))
		exported = must(env.Admin().Export(t.Context(), "hold-1"))
	})
	wantError(t, sagatest.Replay(exported, renamed.RegisterHold), `unknown field "amount"`, `[json_name = "amount"]`)
	if err := sagatest.Replay(exported, declared.RegisterHold); err != nil {
		t.Error(err)
	}
}

func TestAReplyAndAStateAreMessages(t *testing.T) {
	sagatest.Run(t, func(t *testing.T, env *sagatest.Env) {
		desk.RegisterDesk(env.Worker())
		instance := must(desk.NewDeskClient(env.Client()).Start(t.Context()))
		quote := must(instance.CallAsk(t.Context(), &pb.Line{Sku: "lamp", Cents: 5}))
		if balance := must(instance.Balance(t.Context())); quote.GetCents() != 5 || balance.GetCents() != -5 {
			t.Errorf("the reply is %v and the state is %v", quote, balance)
		}
	})
}
