package main

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sagagen/saga/internal/test/testdb"
)

const echoDefinition = "id: echo\nstates: [{name: S, type: inject, data: {}, end: true}]"

func TestAnInputIsReadAsADefinitionIs(t *testing.T) {
	t.Parallel()
	c := emptyConsole(t, testdb.SQLitePath(t))
	const want = `{"cents":9007199254740993,"city":"Тверь"}` + "\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(want, "\n", "\r\n"))
	c.must(err)
	dir := c.definitions("w.yaml", echoDefinition, "wide.json", wide, "in.yml", "city: Тверь # home\ncents: 9_007_199_254_740_993")
	c.stdin = wide
	for _, input := range []string{"@" + filepath.Join(dir, "wide.json"), "@" + filepath.Join(dir, "in.yml"), "-"} {
		wantSame(t, input, []string{c.ok("run", filepath.Join(dir, "w.yaml"), "--input", input).stdout}, want)
	}
	c.ok("run", filepath.Join(dir, "w.yaml"), "--input", `{"a": 1, "a": 2}`).shows(`{"a":2}`).says(`warning: --input:1: the key "a" is already`)
}

func TestEveryCommandGivesThePlaceOfAMistakeInAPayload(t *testing.T) {
	c := newConsole(t)
	c.stdin = "{\n\"a\": 1,\n}"
	dir := c.definitions("w.yaml", echoDefinition, "in.json", c.stdin)
	for _, command := range [][]string{
		{"run", filepath.Join(dir, "w.yaml"), "--input"},
		{"start", "Transfer", "--input"},
		{"send", "one", "Approval", "--payload"},
		{"send", "one", "Approval", "--or-start", "Transfer", "--input"},
	} {
		const cause = ":3: invalid JSON: the trailing comma"
		c.fails("in.json"+cause, append(command, "@"+filepath.Join(dir, "in.json"))...)
		c.fails("standard input"+cause, append(command, "-")...)
		c.fails("to read that file, write @", append(command, filepath.Join(dir, "in.json"))...)
	}
}
