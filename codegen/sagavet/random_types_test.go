package sagavet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A randomCase is a payload type, with declarations that it shares with no other case.
type randomCase struct {
	id           int
	payload      string
	declarations []string // one line each

	refusal, finding string // what the generator and vet have said

	rng     *rand.Rand
	structs []string // the struct types that are complete, and can be embedded again
	names   int

	// A type that mixes everything nearly always has a second flaw, which hides a mistake about the first. So some cases
	// have little but embedding and tags, and half of those have no methods either.
	onlyEmbedding, noMethods bool
}

func newRandomCase(rng *rand.Rand, id int) *randomCase {
	c := &randomCase{id: id, rng: rng, onlyEmbedding: id%2 == 0, noMethods: id%4 == 0}
	if !c.onlyEmbedding && c.oneIn(4) {
		c.payload = c.anyType(2)
	} else {
		c.payload = c.pick("", "", "*") + c.namedStruct(2)
	}
	return c
}

func (c *randomCase) source() string {
	return strings.Join(c.declarations, "\n") + "\npayload: " + c.payload
}

func (c *randomCase) oneIn(n int) bool { return c.rng.IntN(n) == 0 }

func (c *randomCase) pick(choices ...string) string { return choices[c.rng.IntN(len(choices))] }

func (c *randomCase) anyType(depth int) string {
	if depth == 0 || c.onlyEmbedding || c.oneIn(2) {
		return c.pick("int", "string", "bool", "any", "[]byte")
	}
	switch c.rng.IntN(10) {
	case 0, 1:
		return "*" + c.anyType(depth)
	case 2:
		return c.pick("[]", "[1]") + c.anyType(depth)
	case 3:
		return "map[string]" + c.anyType(depth)
	case 4:
		return "map[" + c.declare(c.pick("int", "string", "struct{ A int }"), 1) + "]int"
	case 5, 6:
		return c.namedNonStruct()
	case 7:
		if c.oneIn(2) {
			return c.declare("*"+c.namedStruct(depth-1), 0)
		}
		return c.structType(depth - 1)
	}
	return c.namedStruct(depth - 1)
}

func (c *randomCase) namedNonStruct() string {
	return c.declare(c.pick("int", "string", "uint8", "[]byte", "[]int"), 2)
}

func (c *randomCase) namedStruct(depth int) string {
	name := c.declare(c.structType(depth), 4)
	c.structs = append(c.structs, name)
	return name
}

// structType draws the names of fields and tags from a few, so that they often collide.
func (c *randomCase) structType(depth int) string {
	var names, fields []string
	for range 1 + c.rng.IntN(3) {
		name := c.pick("A", "B", "C", "D", "E", "F", "Id", "ID")
		if c.oneIn(25) {
			name = "a"
		}
		var field string
		if depth > 0 && (c.oneIn(3) || c.onlyEmbedding && c.oneIn(2)) {
			name = c.embeddable(depth - 1)
			field = c.pick("", "", "*") + name
		} else {
			field = name + " " + c.anyType(depth)
		}
		if slices.Contains(names, name) {
			continue
		}
		// The first field is never skipped, so that every struct has a value.
		if len(fields) > 0 && c.oneIn(12) {
			field += " `json:\"-\"`"
		} else if c.oneIn(4) {
			field += fmt.Sprintf(" `json:%q`", c.pick("A", "B", "a", "id", "-,", "it's", "", "", "")+c.pick("", ",omitempty", ",omitzero", ",string"))
		}
		names, fields = append(names, name), append(fields, field)
	}
	return "struct{ " + strings.Join(fields, "; ") + " }"
}

func (c *randomCase) embeddable(depth int) string {
	switch {
	case len(c.structs) > 0 && c.oneIn(4):
		return c.pick(c.structs...)
	case c.oneIn(6):
		return c.namedNonStruct()
	}
	return c.namedStruct(depth)
}

// declare gives a type a name, and methods with a chance of one in methodOdds. With odds of zero it gets none.
func (c *randomCase) declare(underlying string, methodOdds int) string {
	c.names++
	name := fmt.Sprintf("%s%d_%d", c.pick("T", "T", "T", "T", "T", "t"), c.id, c.names)
	c.declarations = append(c.declarations, "type "+name+" "+underlying)
	if methodOdds == 0 || c.noMethods || !c.oneIn(methodOdds) {
		return name
	}

	receiver, value := name, "v"
	if c.oneIn(4) {
		receiver, value = "*"+name, "*v"
	}
	methods := map[rune]string{
		'J': "func (v " + receiver + ") MarshalJSON() ([]byte, error) { return writeJSON(" + value + ") }",
		'T': "func (v " + receiver + ") MarshalText() ([]byte, error) { return writeText(" + value + ") }",
		'K': "func (v " + name + ") MarshalJSON() ([]byte, error) { type plain " + name + "; return addKey(plain(v)) }",
		'j': "func (v *" + name + ") UnmarshalJSON(b []byte) error { return readJSON(v, b) }",
		't': "func (v *" + name + ") UnmarshalText(b []byte) error { return readText(v, b) }",
		'd': "func (v *" + name + ") UnmarshalJSON(b []byte) error { type plain " + name + "; return readDefault((*plain)(v), b) }",
	}
	for _, letter := range c.pick("Jj", "Jj", "Jj", "Tt", "Tt", "Tt", "JjTt", "J", "T", "K", "j", "t", "d", "Jt", "Tj") {
		c.declarations = append(c.declarations, methods[letter])
	}
	return name
}
