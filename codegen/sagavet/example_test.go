package sagavet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sagagen/saga/codegen"
	"github.com/sagagen/saga/codegen/sagavet"
)

func ExampleCheck() {
	findings, err := sagavet.Check(context.Background(), codegen.Config{Dir: "testdata/shop"})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range findings {
		fmt.Println(finding)
	}
	// Output:
	// saga_gen.go:1:1: saga_gen.go does not match the package's directives; run go generate
	// shop.go:41:6: rollback Revoke uses ev, which is nil when no event came; check ev != nil first [nilout]
}
