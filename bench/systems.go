package main

import (
	"slices"
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

type serverKind int

const (
	onMySQL serverKind = iota
	onPostgres
	onTemporal
)

// peer is a command that runs another engine. Each has its own, because some take minutes to compile.
type peer struct {
	folder string // under peers
	module string // of the engine
}

var (
	dbos        = peer{"dbos", "github.com/dbos-inc/dbos-transact-golang"}
	goWorkflows = peer{"goworkflows", "github.com/cschleiden/go-workflows"}
	temporal    = peer{"temporal", "go.temporal.io/sdk"}
)

// system is something that compare can measure.
type system struct {
	name   string // in flags, and as a role
	label  string
	server serverKind
	peer   peer // zero if this program runs it
	// everyCase says that it also has the roles of a scenario.Engine, and one that weighs its instances.
	everyCase bool
}

var systems = []system{
	{name: "saga", label: "saga on MySQL", everyCase: true},
	{name: "saga-remote", label: "saga, started from another process"},
	{name: "saga-queue", label: "saga, with all steps on a queue in another process"},
	{name: "saga-store", label: "saga's store with no engine"},
	{name: "saga-store-remote", label: "The same, started through another open store"},
	{name: "floor", label: "The floor on MySQL"},
	{name: "floor-locking", label: "The floor, locking its rows first"},
	{name: "dbos", label: "DBOS on PostgreSQL", server: onPostgres, peer: dbos, everyCase: true},
	{name: "dbos-remote", label: "DBOS, started from another process", server: onPostgres, peer: dbos},
	{name: "go-workflows", label: "go-workflows on MySQL", peer: goWorkflows},
	{name: "temporal", label: "Temporal's development server on SQLite", server: onTemporal, peer: temporal},
}

// engines returns those of the systems that every case can measure.
func engines(among []system) []system {
	return slices.DeleteFunc(slices.Clone(among), func(s system) bool { return !s.everyCase })
}

func namesOf(some []system) string {
	return strings.Join(lists.Map(some, func(s system) string { return s.name }), ",")
}
