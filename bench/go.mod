module github.com/sagagen/saga/bench

go 1.26.0

require (
	github.com/go-sql-driver/mysql v1.11.0
	github.com/sagagen/saga v0.0.0
)

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/dave/jennifer v1.7.1 // indirect
	github.com/jmoiron/sqlx v1.4.0 // indirect
	golang.org/x/mod v0.43.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/tools v0.53.0 // indirect
)

replace github.com/sagagen/saga => ../

tool github.com/sagagen/saga/cmd/sagagen
