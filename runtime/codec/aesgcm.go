package codec

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"slices"

	"github.com/sagagen/saga/runtime"
)

// Key is an AES key under a name.
type Key struct {
	// ID is stored, in plain text, with what the key encrypts. It has 1 to 255 bytes.
	ID string
	// Secret has 16, 24 or 32 random bytes.
	Secret []byte
}

// AESGCM returns a codec that encrypts with current, and decrypts with whichever of the keys the data names.
//
// To rotate keys, first give every process the new key among the others, then make it the current one. Keep the old
// key for as long as instances that were written with it. Nonces are random, so rotate before a key has been used for
// 2³² commits.
func AESGCM(current Key, others ...Key) (runtime.Codec, error) {
	c := &encryptor{current: current.ID, keys: map[string]cipher.AEAD{}}
	for _, key := range append([]Key{current}, others...) {
		if len(key.ID) < 1 || len(key.ID) > 255 {
			return nil, fmt.Errorf("codec: a key's ID has %d bytes, want 1 to 255", len(key.ID))
		}
		if c.keys[key.ID] != nil {
			return nil, fmt.Errorf("codec: two keys have the ID %q", key.ID)
		}
		block, err := aes.NewCipher(key.Secret)
		if err != nil {
			return nil, fmt.Errorf("codec: the key %q has %d bytes, want 16, 24 or 32", key.ID, len(key.Secret))
		}
		if c.keys[key.ID], err = cipher.NewGCMWithRandomNonce(block); err != nil {
			return nil, fmt.Errorf("codec: the key %q: %w", key.ID, err)
		}
	}
	return c, nil
}

// encryptor stores the length of the key's ID, the ID, the nonce, and the sealed data.
type encryptor struct {
	current string
	keys    map[string]cipher.AEAD
}

func (*encryptor) Name() string { return "aes-gcm" }

func (c *encryptor) Encode(data []byte) ([]byte, error) {
	header := append([]byte{byte(len(c.current))}, c.current...)
	return c.keys[c.current].Seal(slices.Clone(header), nil, data, header), nil
}

func (c *encryptor) Decode(data []byte) ([]byte, error) {
	if len(data) == 0 || len(data) <= int(data[0]) {
		return nil, errors.New("the data is cut short")
	}
	header := data[:1+int(data[0])]
	id := string(header[1:])
	key := c.keys[id]
	if key == nil {
		return nil, fmt.Errorf("the data was encrypted with the key %q, which this process does not have", id)
	}
	plain, err := key.Open(nil, nil, data[len(header):], header)
	if err != nil {
		return nil, fmt.Errorf("the key %q is not the one that encrypted the data, or the data was changed: %w", id, err)
	}
	return plain, nil
}
