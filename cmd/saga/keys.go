package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/codec"
)

// codecs returns the option that gives a worker or a client the operator's keys.
func (a *app) codecs() (runtime.ClientOption, error) {
	source, text := "SAGA_KEYS", a.getenv("SAGA_KEYS")
	if file := cmp.Or(a.keysFile, a.getenv("SAGA_KEYS_FILE")); file != "" {
		var err error
		source = "the keys file"
		if text, err = readSecret(source, file); err != nil {
			return nil, err
		}
	}
	keys, compress, err := parseKeys(text)
	var codecs []runtime.Codec
	// What is written with a codec that the workers lack makes an instance stuck, so only a reader gets one unasked.
	if compress || a.readOnly {
		codecs = append(codecs, codec.Compress())
	}
	if len(keys) > 0 {
		var encrypt runtime.Codec
		encrypt, err = codec.AESGCM(keys[0], keys[1:]...)
		codecs = append(codecs, encrypt)
	}
	if err != nil {
		return nil, invalid("%s: %w", source, err)
	}
	return runtime.WithCodec(codecs...), nil
}

// parseKeys quotes nothing in its errors, since any part of a mistyped entry may be a secret.
func parseKeys(text string) (keys []codec.Key, compress bool, err error) {
	n := 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for entry := range strings.SplitSeq(line, ",") {
			if entry = strings.TrimSpace(entry); entry == "" {
				continue
			}
			if n++; entry == "compress" {
				compress = true
				continue
			}
			id, encoded, _ := strings.Cut(entry, "=")
			secret, err := base64.StdEncoding.DecodeString(encoded)
			if size := len(secret); err != nil || size != 16 && size != 24 && size != 32 {
				return nil, false, fmt.Errorf("entry %d is neither the word compress nor ID=SECRET, with 16, 24 or 32 bytes in base64", n)
			}
			keys = append(keys, codec.Key{ID: id, Secret: secret})
		}
	}
	return keys, compress, nil
}

// readSecret returns a file's text without the space around it.
func readSecret(what, path string) (string, error) {
	text, err := readSecretLines(what, path)
	return strings.TrimSpace(text), err
}

// readSecretLines leaves the path out of its error, in case the secret itself was given in its place.
func readSecretLines(what, path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", invalid("read %s: %w", what, errors.Unwrap(err))
	}
	// Windows begins a file with a byte-order mark, and its shell writes UTF-16.
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return "", invalid("read %s: %w", what, err)
	}
	return string(data), nil
}
