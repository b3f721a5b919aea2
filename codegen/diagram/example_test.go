package diagram_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/diagram"
)

func ExampleMermaid() {
	chart, err := diagram.Mermaid(context.Background(), codegen.Config{}, "Checkout", "./testdata/parts")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(chart)
	// Output:
	// flowchart TD
	//     n1(["Checkout"])
	//     n2["Shop.Charge<br>retries 3"]
	//     n3("Shop.Refund<br>retries 10"):::rollback
	//     n4(["done"])
	//     n1 --> n2
	//     n2 -.->|"rollback"| n3
	//     n2 --> n4
	//     classDef rollback stroke:#c0392b,stroke-dasharray:4 3
}
