package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"strings"

	driver "github.com/go-sql-driver/mysql"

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

func ExampleOpenConfig() {
	ctx := context.Background()
	cfg, err := driver.ParseDSN("app@tcp(db.example.com:3306)/bank?tls=true")
	if err != nil {
		log.Fatal(err)
	}
	err = cfg.Apply(driver.BeforeConnect(func(_ context.Context, next *driver.Config) error {
		password, err := os.ReadFile("/run/secrets/db-password")
		next.Passwd = strings.TrimSpace(string(password))
		return err
	}))
	if err != nil {
		log.Fatal(err)
	}
	st, err := mysql.OpenConfig(ctx, cfg)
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
