package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	"github.com/sagagen/saga/store/mysql"
)

func ExampleOpen() {
	ctx := context.Background()
	st, err := mysql.Open(ctx, "app:secret@tcp(db.example.com:3306)/bank")
	if err != nil {
		log.Fatal(err)
	}
	defer st.Close() //nolint:errcheck // the program is ending
}

func ExampleNew() {
	ctx := context.Background()
	db, err := sql.Open("mysql", os.Getenv("DATABASE_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	st, err := mysql.New(ctx, db, mysql.WithoutMigration())
	if err != nil {
		log.Fatal(err)
	}
	defer st.Close() //nolint:errcheck // the program is ending
}

func ExampleMigrationScript() {
	fmt.Print(mysql.MigrationScript(0))
}
