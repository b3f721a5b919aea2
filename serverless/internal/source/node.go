// Package source reads JSON and YAML into a tree that knows its files and lines. It owns encodings and the limits on a
// file, and must not know what a workflow is.
package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/sagagen/saga/internal/lists"
)

// Position is a place in a file. Line is zero if the whole file is meant.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Problem is something wrong at a place.
type Problem struct {
	Position
	Message string
}

func (p *Problem) Error() string { return p.String() + ": " + p.Message }

// Problemf returns a problem at p.
func (p Position) Problemf(format string, args ...any) *Problem {
	return &Problem{p, fmt.Sprintf(format, args...)}
}

// Kind is the type of a node, as a message names it.
type Kind string

// The kinds.
const (
	Null   Kind = "null"
	Bool   Kind = "true or false"
	Number Kind = "a number"
	String Kind = "a string"
	List   Kind = "a list"
	Object Kind = "an object"
)

// Node is a value.
type Node struct {
	Position
	Kind Kind
	// Text is a scalar as it was written, so that the version 1.10 is not read as 1.1.
	Text   string
	Items  []*Node
	Fields []Field
	// Warnings are set on the root of a file. They are about characters that may not be what they look like.
	Warnings []*Problem
}

// Field is a member of an object. Its Position is the key's.
type Field struct {
	Position
	Key   string
	Value *Node
}

// Get returns a field's value, or nil if there is none or it is null. n may be nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	field, _ := lists.Find(n.Fields, func(f Field) bool { return f.Key == key && f.Value.Kind != Null })
	return field.Value
}

// Scalar returns Text, or nothing if n is nil.
func (n *Node) Scalar() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Value returns the node as encoding/json would decode it with UseNumber.
func (n *Node) Value(report func(*Problem)) any {
	switch n.Kind {
	case Bool:
		return strings.EqualFold(n.Text, "true")
	case Number:
		return n.number(report)
	case String:
		return n.Text
	case List:
		return lists.Map(n.Items, func(item *Node) any { return item.Value(report) })
	case Object:
		fields := make(map[string]any, len(n.Fields))
		for _, f := range n.Fields {
			fields[f.Key] = f.Value.Value(report)
		}
		return fields
	}
	return nil
}

var (
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]`)
	yamlFloat   = regexp.MustCompile(`^(?:\+|(-))?(0|[1-9]\d*)?(?:\.(\d*))?([eE][-+]?\d+)?$`)
)

// number respells the forms that only YAML has, and keeps every digit.
func (n *Node) number(report func(*Problem)) json.Number {
	if json.Valid([]byte(n.Text)) && strings.ContainsAny(n.Text[:1], "-0123456789") {
		return json.Number(n.Text)
	}
	if leadingZero.MatchString(n.Text) {
		report(n.Problemf("%s could be text, a decimal or an octal number: quote it, or drop the leading zero", n.Text))
		return "0"
	}
	if i, ok := new(big.Int).SetString(n.Text, 0); ok {
		return json.Number(i.String())
	}
	if parts := yamlFloat.FindStringSubmatch(strings.ReplaceAll(n.Text, "_", "")); parts != nil && parts[2]+parts[3] != "" {
		sign, whole, fraction, exponent := parts[1], cmp.Or(parts[2], "0"), parts[3], parts[4]
		return json.Number(sign + strings.TrimSuffix(whole+"."+fraction, ".") + exponent)
	}
	report(n.Problemf("%s is not a number that JSON can hold", n.Text))
	return "0"
}
