package payload_test

import (
	"fmt"

	"github.com/sagagen/saga/internal/payload"
)

type Payment struct {
	Gross int64    `saga:"was=Amount"`     // stored values that have Amount fill Gross
	_     struct{} `saga:"dropped=Coupon"` // and their Coupon is discarded
}

func ExampleDecode() {
	type formerPayment struct {
		Amount int64
		Coupon string
	}
	stored, _ := payload.Encode(formerPayment{Amount: 5994, Coupon: "SPRING"})

	var today Payment
	err := payload.Decode(stored, &today, nil)
	fmt.Println(today.Gross, err)
	// Output: 5994 <nil>
}
