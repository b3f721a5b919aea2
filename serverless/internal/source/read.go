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
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Limits on a file. The last two count what aliases expand to.
const (
	MaxSize  = 1 << 20
	maxDepth = 100
	maxNodes = 200_000
	maxText  = 2 * MaxSize
)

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

// Parse reads one JSON or YAML document.
func Parse(file string, data []byte) (*Node, *Problem) {
	p := &parser{file: file}
	if len(data) > MaxSize {
		return nil, p.at(1).Problemf("the file is larger than the limit of 1 MiB")
	}
	text, problem := p.decode(data)
	switch {
	case problem != nil:
		return nil, problem
	case len(bytes.TrimSpace(text)) == 0:
		return nil, p.at(1).Problemf("the file is empty")
	// Not all JSON is YAML, and a broken JSON file deserves JSON's message.
	case json.Valid(text), strings.EqualFold(filepath.Ext(file), ".json"):
		return p.json(text)
	}
	return p.yaml(text)
}

type parser struct {
	file        string
	nodes, text int
}

func (p *parser) at(line int) Position { return Position{p.file, line} }

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

// decode returns UTF-8 with no byte-order mark and with Unix line ends.
func (p *parser) decode(data []byte) ([]byte, *Problem) {
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		if r == utf8.RuneError && size == 1 || r < ' ' && r != '\n' && r != '\t' {
			return nil, p.at(lineAt(data, i)).Problemf("the byte %#02x is not text in UTF-8: save the file as UTF-8", data[i])
		}
		i += size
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
	case depth > maxDepth:
		return n.Problemf("values are nested deeper than the limit of %d", maxDepth)
	case p.nodes > maxNodes || p.text > maxText:
		return n.Problemf("the file, with any aliases expanded, is past the limit of 200,000 values or 2 MiB of text")
	}
	return nil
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
