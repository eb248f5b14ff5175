package rawjson

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A decoder reads bytes in place. Most inputs are so small that making one would cost more than using it.
type decoder struct {
	jsontext.Decoder
	source bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func openDecoder(raw []byte, options ...jsontext.Options) *decoder {
	d := decoders.Get().(*decoder)
	d.point(raw, options...)
	return d
}

func (d *decoder) point(raw []byte, options ...jsontext.Options) {
	d.source = *bytes.NewBuffer(raw)
	d.Reset(&d.source, options...)
}

// close lets go of the input.
func (d *decoder) close() {
	d.point(nil)
	decoders.Put(d)
}
