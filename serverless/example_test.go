package serverless_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
	"github.com/sagagen/saga/store/sqlite"
)

func bankFunction(_ context.Context, c serverless.Call) (any, error) {
	fmt.Println(c.Operation, string(c.Data))
	if c.Operation == "bank://credit" {
		return nil, serverless.Errorf("closed", "the account is closed")
	}
	return nil, nil
}

// A transfer whose credit fails, and whose debit is then refunded.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dir, err := os.MkdirTemp("", "saga")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary
	st, err := sqlite.Open(ctx, filepath.Join(dir, "saga.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer st.Close() //nolint:errcheck // nothing is left to store

	defs, err := serverless.Load("testdata/transfer.sw.yaml", serverless.WithFunc("bank", bankFunction), serverless.CompensateOnError())
	if err != nil {
		log.Fatal(err)
	}
	w := runtime.NewWorker(st)
	if err := defs.Register(w); err != nil {
		log.Fatal(err)
	}
	go w.Run(ctx) //nolint:errcheck // it ends with ctx
	id, err := w.Client().Start(ctx, "transfer", json.RawMessage(`{"cents": 2500}`))

	if err == nil {
		err = w.Client().Result(ctx, id, nil)
	}
	fmt.Println("failed with the code", serverless.ErrorCode(err))
	instance, _ := w.Client().Describe(ctx, id)
	for _, state := range instance.States {
		fmt.Println(state.Name, state.Status)
	}
	// Output:
	// bank://debit {"cents":2500}
	// bank://credit {"cents":2500}
	// bank://refund {"cents":2500}
	// failed with the code closed
	// Debit complete
	// Credit errored
	// Refund complete
}

func ExampleDefinitions_Mermaid() {
	defs, err := serverless.Load("testdata/transfer.sw.yaml")
	if err != nil {
		log.Fatal(err)
	}
	chart, _ := defs.Mermaid("transfer")
	fmt.Print(chart)
	// Output:
	// flowchart TD
	//     n1(["transfer"])
	//     n2["Debit<br>operation<br>call debit"]
	//     n3["Credit<br>operation<br>call credit"]
	//     n4("Refund<br>operation<br>call refund<br>retry with no limit, after 30s"):::rollback
	//     n5(["end"])
	//     n1 --> n2
	//     n2 --> n3
	//     n2 -.->|"compensated by"| n4
	//     n3 --> n5
	//     classDef rollback stroke:#c0392b,stroke-dasharray:4 3
}
