package sqlite_test

import (
	"context"
	"log"

	"github.com/sagagen/saga/store/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	st, err := sqlite.Open(ctx, "saga.db")
	if err != nil {
		log.Fatal(err)
	}
	defer st.Close() //nolint:errcheck // the program is ending
}
