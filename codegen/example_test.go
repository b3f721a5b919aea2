package codegen_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sagagen/saga/codegen"
)

func ExampleGenerate() {
	result, err := codegen.Generate(context.Background(), codegen.Config{Dir: "testdata/example"})
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range result.Diagnostics {
		fmt.Println(d)
	}
	for _, file := range result.Files { // none if there are diagnostics
		if err := file.Write(); err != nil {
			log.Fatal(err)
		}
	}
	// Output: bank.go:7:2: rollback Refnud: Bank has no such method; did you mean Refund?
}
