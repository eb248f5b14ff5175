// Package rawjson checks and edits JSON without decoding it, so that what Writ does not
// look at stays byte for byte. Every refusal is an [invalid.Issues] that names the field.
package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/invalid"
)

// The limits on one JSON input.
const (
	MaxBytes        = 16 << 20
	MaxDepth        = 64
	MaxNumberLength = 300
)

// Check refuses JSON that two programs could read differently or that is past
// a limit: bad syntax or UTF-8, duplicate keys, and numbers no double can hold.
func Check(raw []byte) error {
	if len(raw) > MaxBytes {
		return invalid.Errorf("", "the input is over the limit of %d MiB", MaxBytes>>20)
	}
	dec := OpenDecoder(raw)
	defer dec.Close()
	for {
		if err := checkToken(dec); err != nil {
			return explain(err, dec.StackPointer())
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errTrailing
	}
	return nil
}

func checkToken(dec *Decoder) error {
	if dec.PeekKind() == '0' {
		number, err := dec.ReadValue()
		if err != nil {
			return err
		}
		return checkNumber(number)
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if dec.StackDepth() > MaxDepth {
		return errTooDeep
	}
	return nil
}

var (
	errTooDeep  = fmt.Errorf("nested more than %d levels deep", MaxDepth)
	errTrailing = invalid.Errorf("", "malformed JSON: there is more after the first value")
)

func checkNumber(number []byte) error {
	if len(number) > MaxNumberLength {
		return fmt.Errorf("a number is longer than %d characters", MaxNumberLength)
	}
	exponent := bytes.IndexAny(number, "eE")
	if exponent < 0 {
		return nil
	}
	value, _ := strconv.ParseFloat(string(number), 64)
	underflow := value == 0 && bytes.ContainsAny(number[:exponent], "123456789")
	if math.IsInf(value, 0) || underflow {
		return fmt.Errorf("the number %s is out of range", number)
	}
	return nil
}

// Decode checks raw and stores it in v. A field that v lacks is refused.
func Decode(raw []byte, v any) error {
	if err := Check(raw); err != nil {
		return err
	}
	// The check has looked for repeated names, which is a third of the work of reading.
	if err := json.Unmarshal(raw, v, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return explain(err, "")
	}
	return nil
}

// explain words a decoder's error for the sender, who knows no Go types.
func explain(err error, at jsontext.Pointer) error {
	message := err.Error()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		at, message = syntax.JSONPointer, fmt.Sprintf("malformed JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	} else if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		at, message = semantic.JSONPointer, "must be "+TypeName(semantic.GoType)
	}
	path := slices.Collect(at.Tokens())
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		message = "duplicate key"
	case errors.Is(err, json.ErrUnknownName):
		message = "unknown field"
	case errors.Is(err, io.EOF):
		message = "the input is empty; send a JSON object"
	case errors.Is(err, errTooDeep):
		path = path[:min(len(path), 2)]
	}
	return invalid.Issues{invalid.At(path, message)}
}

// TypeName says what kind of value a Go type holds, for people who write JSON or YAML.
func TypeName(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "an array"
	default:
		return "a number"
	}
}
