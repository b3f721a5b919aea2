// Package jsonform says what encoding/json does with the values of a type, given the type as go/types has it: which
// fields of a struct are stored and under which names, which are left out and why, and which methods take over.
//
// It only describes. Whether a field that is left out is a mistake is for its callers to judge.
//
// It expects types that compile. A generic type that embeds ever larger instantiations of itself has no end.
package jsonform
