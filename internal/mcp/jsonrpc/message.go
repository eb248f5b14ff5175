// Package jsonrpc reads and writes JSON-RPC messages as raw JSON, so that ids,
// numbers and unknown fields come out as they went in.
package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
)

// The standard error codes.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// A Message is a request, notification or response. Its fields point into Raw.
type Message struct {
	Raw    []byte
	Fields rawjson.Object
	// ID is nil for a notification.
	ID jsontext.Value
	// Method is empty for a response.
	Method string
	// Params, and Meta which is their _meta, are empty if the message has none.
	Params, Meta rawjson.Object
}

func (m *Message) setParams(params rawjson.Object) { m.Params, m.Meta = params, params.Object("_meta") }

// NewRequest returns a request, or with a nil id a notification.
func NewRequest(id jsontext.Value, method string, params rawjson.Object) *Message {
	m := &Message{Fields: rawjson.Object{version}, Method: method}
	m = m.With("id", id).With("method", rawjson.Quote(method))
	if params != nil {
		m = m.With("params", params.JSON())
		m.setParams(params)
	}
	return m
}

// With returns the message with one field changed. The field is not method or params.
func (m *Message) With(field string, value jsontext.Value) *Message {
	changed := *m
	changed.Fields = m.Fields.With(field, value)
	changed.Raw, changed.ID = changed.Fields.JSON(), changed.Fields.Get("id")
	return &changed
}

// WithParam returns the message with one of its params changed.
func (m *Message) WithParam(name string, value jsontext.Value) *Message {
	params := m.Params.With(name, value)
	changed := m.With("params", params.JSON())
	changed.setParams(params)
	return changed
}

// WithMeta returns the message with one key of its _meta changed.
func (m *Message) WithMeta(key string, value jsontext.Value) *Message {
	return m.WithParam("_meta", m.Meta.With(key, value).JSON())
}

var version = rawjson.Member{Name: "jsonrpc", Value: jsontext.Value(`"2.0"`)}

// IsRequest reports whether the message expects a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// An Error is a message that cannot be accepted, and the response that says so.
type Error struct {
	// ID is nil if the message's is not known.
	ID      jsontext.Value
	Code    int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error for the request with the given id.
func Errorf(id jsontext.Value, code int, format string, args ...any) *Error {
	return &Error{ID: id, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Object returns the error as the value of a response's error field.
func (e *Error) Object() jsontext.Value {
	return rawjson.Object{{Name: "code", Value: strconv.AppendInt(nil, int64(e.Code), 10)}, {Name: "message", Value: rawjson.Quote(e.Message)}}.JSON()
}

// Response returns the error as a message.
func (e *Error) Response() []byte { return Failure(e.ID, e.Object()) }

// Failure returns a response with the given error object.
func Failure(id, fault jsontext.Value) []byte { return respond(id, "error", fault) }

// Result returns a successful response.
func Result(id, result jsontext.Value) []byte { return respond(id, "result", result) }

func respond(id jsontext.Value, field string, value jsontext.Value) []byte {
	if id == nil {
		id = jsontext.Value("null")
	}
	return rawjson.Object{version, {Name: "id", Value: id}, {Name: field, Value: value}}.JSON()
}

var fieldNames = []string{"jsonrpc", "id", "method", "params", "result", "error"}

// Parse reads one message. It refuses any that two programs might read differently.
func Parse(raw []byte) (*Message, *Error) {
	fields, err := rawjson.ParseObject(raw)
	if err != nil {
		code := CodeParse
		if jsontext.Value(raw).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			code = CodeInvalidRequest
			if jsontext.Value(raw).Kind() == '[' {
				err = fmt.Errorf("%w, or where batches are allowed a list of 1 to %d", err, maxBatch)
			}
		}
		var o outline
		o.add(raw)
		return nil, Errorf(o.id(), code, "bad message: %v", err)
	}
	m := &Message{Raw: raw, Fields: fields, ID: fields.Get("id"), Method: fields.Text("method")}
	isResponse := fields.Get("result") != nil || fields.Get("error") != nil
	switch {
	case m.ID != nil && !isID(m.ID) && (!isResponse || m.ID.Kind() != 'n'):
		return nil, Errorf(nil, CodeInvalidRequest, "id must be a string or a number")
	case fields.Text("jsonrpc") != "2.0":
		return nil, Errorf(m.ID, CodeInvalidRequest, `jsonrpc must be "2.0"`)
	case isResponse == (fields.Get("method") != nil) || !isResponse && m.Method == "":
		return nil, Errorf(m.ID, CodeInvalidRequest, "a message has either a method, or a result or error")
	}
	if err := CheckCase(fields, fieldNames...); err != nil {
		return nil, Errorf(m.ID, CodeInvalidRequest, "%v", err)
	}
	if params := fields.Get("params"); params != nil && params.Kind() != 'n' {
		opened, err := rawjson.ParseObject(params)
		if err != nil {
			return nil, Errorf(m.ID, CodeInvalidParams, "%v", invalid.Under(err, "params"))
		}
		m.setParams(opened)
	}
	return m, nil
}

// CheckCase refuses an object that has one of names in another case. Many decoders would take it for the real one.
func CheckCase(object rawjson.Object, names ...string) error {
	for _, member := range object {
		for _, name := range names {
			if member.Name != name && strings.EqualFold(member.Name, name) {
				return fmt.Errorf("the key %q must be written %q", member.Name, name)
			}
		}
	}
	return nil
}

func isID(value jsontext.Value) bool { return value.Kind() == '"' || value.Kind() == '0' }

// maxBatch keeps one line from becoming millions of calls, or of refusals.
const maxBatch = 1000

// SplitBatch returns the messages of a batch, and false if raw is not one or holds too many.
func SplitBatch(raw []byte) (batch []jsontext.Value, _ bool) {
	if jsontext.Value(raw).Kind() != '[' {
		return nil, false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = dec.ReadToken() // the [ that was just seen
	for dec.PeekKind() != ']' {
		message, err := dec.ReadValue()
		if err != nil || len(batch) == maxBatch {
			return nil, false
		}
		batch = append(batch, message.Clone())
	}
	_, unclosed := dec.ReadToken()
	if _, err := dec.ReadToken(); unclosed != nil || !errors.Is(err, io.EOF) {
		return nil, false
	}
	return batch, len(batch) > 0
}
