package shape

import (
	"encoding/json"
	"fmt"
)

// node is a shape as JSON. A shape with parts is written out only where it first occurs, and later nodes refer to that.
type node struct {
	traits
	Fields map[string]*node `json:"fields,omitempty"`
	Elem   *node            `json:"elem,omitempty"`
	// Ref counts, from 1, the nodes with parts in the order in which they begin.
	Ref int `json:"ref,omitempty"`
	// Pointers is written only by MarshalWithPointers.
	Pointers []string `json:"pointers,omitempty"`
}

// MarshalJSON writes a shape in space that is proportional to the number of its types.
func (s *Shape) MarshalJSON() ([]byte, error) { return json.Marshal(s.toNode(map[*Shape]int{})) }

func (s *Shape) toNode(numbers map[*Shape]int) *node {
	switch {
	case s == nil:
		return nil
	case numbers[s] > 0:
		return &node{Ref: numbers[s]}
	case len(s.Fields) > 0 || s.Elem != nil:
		numbers[s] = len(numbers) + 1
	}
	n := &node{traits: s.traits, Fields: map[string]*node{}, Elem: s.Elem.toNode(numbers)}
	for _, name := range s.fieldNames() {
		n.Fields[name] = s.Fields[name].toNode(numbers)
	}
	return n
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Shape) UnmarshalJSON(data []byte) error {
	var n node
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	}
	var r nodeReader
	r.fill(s, &n)
	return r.err
}

type nodeReader struct {
	numbered []*Shape
	err      error
}

func (r *nodeReader) fill(s *Shape, n *node) {
	if len(n.Fields) > 0 || n.Elem != nil {
		r.numbered = append(r.numbered, s)
	}
	s.traits, s.Elem, s.Fields, s.pointers = n.traits, r.read(n.Elem), map[string]*Shape{}, n.Pointers
	for _, name := range sortedKeys(n.Fields) {
		s.Fields[name] = r.read(n.Fields[name])
	}
}

func (r *nodeReader) read(n *node) *Shape {
	switch {
	case n == nil:
		return nil
	case n.Ref < 0 || n.Ref > len(r.numbered):
		r.err = fmt.Errorf("a shape refers to number %d, and only %d come before it", n.Ref, len(r.numbered))
		return nil
	case n.Ref > 0:
		return r.numbered[n.Ref-1]
	}
	s := new(Shape)
	r.fill(s, n)
	return s
}

func (s *Shape) fieldNames() []string { return sortedKeys(s.Fields) }

// Outline returns the shape in the terms that format 1 has, for programs that still read those. It has no references,
// and takes anything where the shape says more than those terms can.
func (s *Shape) Outline() *Shape { return s.outline(map[*Shape]bool{}) }

func (s *Shape) outline(seen map[*Shape]bool) *Shape {
	if s == nil || seen[s] {
		return nil
	}
	switch s.Kind {
	case String, Number, Integer, Boolean:
		return &Shape{traits: traits{Kind: s.Kind}}
	case Object, Map, Array:
		seen[s] = true
		out := &Shape{traits: traits{Kind: s.Kind}, Fields: map[string]*Shape{}, Elem: s.Elem.outline(seen)}
		for _, name := range s.fieldNames() {
			out.Fields[name] = s.Fields[name].outline(seen)
		}
		return out
	}
	return nil
}
