package jq

import (
	"fmt"
	"strconv"

	"github.com/itchyny/gojq"
)

const reachFunction = "__reach"

var reachCall = mustParse(reachFunction)

// guardWrites has each path that q writes to checked first. A write past the end of an array fills the gap with nulls
// in one instruction, so the meter would see gigabytes only once they are allocated.
func guardWrites(q *gojq.Query) {
	switch {
	case isWrite(q.Op):
		q.Left = guardedPlace(q.Left)
	case q.Term != nil && q.Term.Func != nil:
		if f := q.Term.Func; f.Name == "setpath" && len(f.Args) == 2 {
			f.Args[0] = guardedPath(f.Args[0])
		} else if f.Name == "pick" && len(f.Args) == 1 {
			f.Args[0] = guardedPlace(f.Args[0])
		}
	}
}

func isWrite(op gojq.Operator) bool {
	switch op {
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateAdd, gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv, gojq.OpUpdateMod, gojq.OpUpdateAlt:
		return true
	}
	return false
}

func guardedPath(path *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: path, Op: gojq.OpPipe, Right: reachCall}
}

func guardedPlace(place *gojq.Query) *gojq.Query {
	return apply("getpath", guardedPath(apply("path", place)))
}

func apply(name string, arg *gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: []*gojq.Query{arg}}}}
}

// reach returns the path, or an error if a value that has it would be too large.
func reach(path any) any {
	keys, _ := path.([]any)
	room := float64(maxSize)
	for _, key := range keys {
		if gojq.TypeOf(key) != "number" {
			continue
		}
		index, _ := strconv.ParseFloat(Text(key), 64) // out of range is infinite, and NaN is 0
		if room -= max(index, 0); room < 0 {
			return fmt.Errorf("the index %.40s makes an array larger than the limit of 4 MiB: if it is meant as a key, use tostring", Text(key))
		}
	}
	return path
}
