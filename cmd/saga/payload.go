package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/serverless"
)

// maxPayloadFile leaves room for white space around the largest payload.
const maxPayloadFile = 32 << 20

// readPayload returns, as JSON, the value that a flag gives or points to. No number loses a digit.
func (a *app) readPayload(flag, value string) (json.RawMessage, error) {
	var from io.Reader = strings.NewReader(value)
	name, prefix := flag, ""
	if path, ok := strings.CutPrefix(value, "@"); ok {
		file, err := os.Open(path)
		if err != nil {
			return nil, invalid("%s: %w", flag, err)
		}
		defer file.Close() //nolint:errcheck // it was only read
		from, name, prefix = file, path, flag+": "
	} else if value == "-" {
		from, name, prefix = a.stdin, "standard input", flag+": "
	}
	data, err := io.ReadAll(io.LimitReader(from, maxPayloadFile+1))
	switch {
	case err != nil:
		return nil, invalid("%s: %w", flag, err)
	case len(data) > maxPayloadFile:
		return nil, classed{errors.New(flag + " is too large: the limit for a payload is 4 MiB"), runtime.ErrTooLarge}
	}
	payload, warnings, err := serverless.ParseInput(name, data)
	switch {
	case err != nil && value == "":
		return nil, invalid("%s is empty: give JSON, @FILE or -", flag)
	case err != nil && name == flag && isFile(value):
		return nil, invalid("%s is not JSON: to read that file, write @%s", flag, value)
	case err != nil:
		return nil, invalid("%s%w", prefix, err)
	}
	for _, w := range warnings {
		a.note("warning: %s", w)
	}
	return payload, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
