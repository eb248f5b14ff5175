package memory

import (
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/jsonlist"
)

// Entries is a list that is decoded only until it is over [MaxBatch].
type Entries []Entry

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (e *Entries) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonlist.DecodeUpTo(MaxBatch+1, dec, (*[]Entry)(e))
}

// IDs is a list that is decoded only until it is over [MaxBatch].
type IDs []string

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (i *IDs) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonlist.DecodeUpTo(MaxBatch+1, dec, (*[]string)(i))
}

// An Embedding is decoded only until it is over [MaxDimensions].
type Embedding []float64

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (e *Embedding) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonlist.DecodeUpTo(MaxDimensions+1, dec, (*[]float64)(e))
}
