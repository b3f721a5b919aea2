package source

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxSize is the limit on the size of a file that Parse reads.
const MaxSize = 1 << 20

// limits bound a document, with what its aliases expand to. words names the last two in a message.
type limits struct {
	depth, nodes, text int
	words              string
}

var fileLimits = limits{depth: 100, nodes: 200_000, text: 2 * MaxSize, words: "200,000 values or 2 MiB of text"}

// maxWarnings keeps one mistake that is repeated all through a file from filling the screen.
const maxWarnings = 20

// ReadFile returns the start of a file: enough for Parse to tell whether it is too large.
func ReadFile(path string) ([]byte, *Problem) {
	f, err := os.Open(path)
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(f, MaxSize+1))
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return nil, FileProblem(path, err)
	}
	return data, nil
}

// FileProblem words an error of the file system without repeating the path.
func FileProblem(path string, err error) *Problem {
	if about, ok := errors.AsType[*fs.PathError](err); ok {
		err = about.Err
	}
	return Position{File: path}.Problemf("%v", err)
}

// Parse reads one JSON or YAML document. The node that it returns has the file's warnings.
func Parse(file string, data []byte) (*Node, *Problem) {
	p := &parser{file: file, limits: fileLimits}
	if len(data) > MaxSize {
		return nil, p.at(1).Problemf("the file is larger than the limit of 1 MiB")
	}
	text, problem := p.decode(data)
	if problem != nil {
		return nil, problem
	}
	parse := p.yaml
	// Not all JSON is YAML, and a broken JSON file deserves JSON's message.
	if json.Valid(text) || strings.EqualFold(filepath.Ext(file), ".json") {
		parse = p.json
	}
	root, problem := parse(text)
	if problem != nil {
		return nil, problem
	}
	root.Warnings = p.warnings
	return root, nil
}

type parser struct {
	file   string
	limits limits
	input  bool // the file is a payload, and no part of a definition

	nodes, text int
	warnings    []*Problem
}

func (p *parser) warn(problem *Problem) {
	if len(p.warnings) < maxWarnings {
		p.warnings = append(p.warnings, problem)
	}
}

// doubt is for text that was probably not meant as it reads. An input is refused, since all of it is data. A definition gets
// a warning, since the text may be only a description.
func (p *parser) doubt(problem *Problem) *Problem {
	if p.input {
		return problem
	}
	p.warn(problem)
	return nil
}

// checkKey warns of a key that differs from the one that its reader sees. The joiners are part of some scripts' spelling.
func (p *parser) checkKey(f Field) {
	if r, found := firstOf(f.Key, func(r rune) bool { return IsInvisible(r) && !unicode.Is(unicode.Join_Control, r) }); found {
		p.warn(f.Problemf("the key %.100q has %s in it", f.Key, CharacterName(r)))
	}
}

func (p *parser) at(line int) Position { return Position{p.file, line} }

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

// decode returns UTF-8 with no byte-order mark and with Unix line ends. It refuses a file that has nothing in it.
func (p *parser) decode(data []byte) ([]byte, *Problem) {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		runes := utf16.Decode(units)
		if !slices.Equal(utf16.Encode(runes), units) {
			line := 1 + strings.Count(string(runes[:slices.Index(runes, utf8.RuneError)]), "\n")
			return nil, p.at(line).Problemf("half of a character is missing from the UTF-16: save the file as UTF-8")
		}
		data = []byte(string(runes))
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r == utf8.RuneError && size == 1, r == 0:
			return nil, p.at(lineAt(data, i)).Problemf("the byte %#02x is not UTF-8 text: save the file as UTF-8", data[i])
		case r < ' ' && r != '\n' && r != '\t':
			return nil, p.at(lineAt(data, i)).Problemf("the control character %U is not allowed: delete it", r)
		}
		i += size
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, p.at(1).Problemf("the file is empty")
	}
	return data, nil
}

// utf16Order goes by the byte-order mark, or else by the first character, which is ASCII in any document.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2 || len(data)%2 != 0:
		return nil
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// admit counts a node against the limits.
func (p *parser) admit(n *Node, depth int) *Problem {
	p.nodes++
	p.text += len(n.Text)
	switch {
	case depth > p.limits.depth:
		return p.tooDeep(n.Position)
	case p.nodes > p.limits.nodes || p.text > p.limits.text:
		return n.Problemf("the file, with any aliases expanded, is past the limit of %s", p.limits.words)
	}
	return nil
}

func (p *parser) tooDeep(at Position) *Problem {
	return at.Problemf("values are nested deeper than the limit of %d", p.limits.depth)
}

// keys refuses a key that comes twice, since one of its values would be lost.
type keys map[string]int

func (k keys) add(f Field) *Problem {
	if line, ok := k[f.Key]; ok {
		return f.Problemf("the key %q is already on line %d", f.Key, line)
	}
	k[f.Key] = f.Line
	return nil
}
