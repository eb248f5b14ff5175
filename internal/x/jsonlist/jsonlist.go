// Package jsonlist decodes the start of a JSON array. Millions of small items fit in one request, and take far more memory than it.
package jsonlist

import (
	"bytes"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// DecodeUpTo keeps a list's first items, and skips the rest. Unless they are raw values it refuses
// null for one, which an export writes for a number that it could not compute, and which would be decoded as 0.
func DecodeUpTo[T any](limit int, dec *jsontext.Decoder, list *[]T) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, list)
	}
	_, isRaw := any(list).(*[]jsontext.Value)
	_, err := dec.ReadToken()
	for *list = nil; err == nil && dec.PeekKind() != ']'; {
		switch {
		case len(*list) == limit:
			err = dec.SkipValue()
		case dec.PeekKind() == 'n' && !isRaw:
			err = &json.SemanticError{JSONKind: 'n', GoType: reflect.TypeFor[T]()}
		default:
			*list = append(*list, *new(T))
			err = json.UnmarshalDecode(dec, &(*list)[len(*list)-1])
		}
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// First is [DecodeUpTo] for a list that has been cut out already.
func First[T any](limit int, raw jsontext.Value) (list []T, _ error) {
	err := DecodeUpTo(limit, jsontext.NewDecoder(bytes.NewBuffer(raw)), &list)
	return list, err
}
