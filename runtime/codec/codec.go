// Package codec has codecs for runtime.WithCodec. To use both, compress first:
//
//	runtime.WithCodec(codec.Compress(), encrypt)
package codec

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sagagen/saga/runtime"
)

// The first byte of what Compress stores.
const (
	plain byte = iota
	deflated
)

// minCompressed is the size below which compression costs more than it saves.
const minCompressed = 256

// Compress returns a codec that stores data with DEFLATE where that makes it smaller.
func Compress() runtime.Codec { return compressor{} }

type compressor struct{}

var writers = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only for a wrong level
	return w
}}

func (compressor) Name() string { return "deflate" }

func (compressor) Encode(data []byte) ([]byte, error) {
	if len(data) >= minCompressed {
		out := bytes.NewBuffer([]byte{deflated})
		w := writers.Get().(*flate.Writer)
		defer writers.Put(w)
		w.Reset(out)
		_, err := w.Write(data)
		if err = errors.Join(err, w.Close()); err != nil || out.Len() <= len(data) {
			return out.Bytes(), err
		}
	}
	return append([]byte{plain}, data...), nil
}

func (compressor) Decode(data []byte) ([]byte, error) {
	switch {
	case len(data) == 0:
		return nil, io.ErrUnexpectedEOF
	case data[0] == plain:
		return data[1:], nil
	case data[0] == deflated:
		return io.ReadAll(flate.NewReader(bytes.NewReader(data[1:])))
	}
	return nil, fmt.Errorf("unknown compression %d", data[0])
}
