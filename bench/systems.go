package main

import (
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

type serverKind int

const (
	onMySQL serverKind = iota
	onPostgres
	onTemporal
)

// system is something that compare can measure.
type system struct {
	name   string // in flags, and as a role
	label  string
	server serverKind
	module string // of another engine, which the peers command runs
}

var systems = []system{
	{name: "saga", label: "saga on MySQL"},
	{name: "saga-remote", label: "saga, started from another process"},
	{name: "floor", label: "the floor on MySQL"},
	{name: "floor-locking", label: "the floor, locking its rows first"},
	{name: "go-workflows", label: "go-workflows on MySQL", module: "github.com/cschleiden/go-workflows"},
	{name: "dbos", label: "DBOS Go on PostgreSQL", server: onPostgres, module: "github.com/dbos-inc/dbos-transact-golang"},
	{name: "temporal", label: "Temporal's dev server on SQLite", server: onTemporal, module: "go.temporal.io/sdk"},
}

func systemNames() string {
	return strings.Join(lists.Map(systems, func(s system) string { return s.name }), ", ")
}
