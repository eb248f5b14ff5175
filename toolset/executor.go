package toolset

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/toolset/input"
)

// A Gateway answers requests. It holds the credential, which no [Request] can
// name or change. It is safe for concurrent use.
type Gateway interface {
	// Send returns a response with any status, or an error if none came.
	Send(ctx context.Context, request Request) (Response, error)
}

// A Request is what a tool call becomes.
type Request struct {
	Method string
	// Path is escaped already.
	Path string
	// Body is JSON, or nil.
	Body           []byte
	IdempotencyKey string
	RequiredScope  string
	// Delegated and Headers are the contract's.
	Delegated bool
	Headers   map[string]string
	// ReadOnly says that the request is safe to repeat, whatever its method.
	ReadOnly bool
	// Prefer is the value of the Prefer header (RFC 7240), which a gateway may ignore.
	Prefer string
}

// A Response is a gateway's answer.
type Response struct {
	Status int
	Body   []byte
}

// A Result is what the host is given. A failure has text only.
type Result struct {
	Text       string
	Structured json.RawMessage
	IsError    bool
}

// A Handler runs one tool. It reports every failure in its result.
type Handler func(ctx context.Context, arguments json.RawMessage) Result

// Most writes settle within this wait, and the least patient host gives up after five seconds.
const toolPreferences = "wait=3, return=minimal"

// Bind returns the handler that runs a contract against a gateway.
func Bind(contract Contract, gateway Gateway) Handler {
	// Schemas are compiled on first use, so that a server starts at once.
	e := &executor{
		Contract: contract, gateway: gateway,
		inputSchema:  sync.OnceValues(func() (*input.Schema, error) { return input.CompileSchema(contract.InputSchema) }),
		outputSchema: sync.OnceValues(func() (*input.Schema, error) { return input.CompileSchema(contract.OutputSchema) }),
	}
	return e.call
}

type executor struct {
	Contract
	gateway                   Gateway
	inputSchema, outputSchema func() (*input.Schema, error)
}

func (e *executor) call(ctx context.Context, arguments json.RawMessage) Result {
	request, err := e.request(arguments)
	if err != nil {
		return failure("INVALID_ARGUMENTS: " + err.Error())
	}
	response, err := e.gateway.Send(ctx, request)
	if errors.Is(err, ErrUnreachable) && request.IdempotencyKey != "" {
		return failure(err.Error() + ". The request may have arrived; to find out, repeat it with the same idempotencyKey")
	}
	if noToken, ok := errors.AsType[*TokenError](err); ok {
		return failure(noToken.forModel())
	}
	if err != nil {
		return failure(err.Error())
	}
	if response.limited() {
		return failure(describeProblem(response) + "\n" + comeBackLater)
	}
	if response.Status/100 != 2 {
		return failure(describeProblem(response))
	}
	result, err := e.result(response.Body)
	if err != nil {
		return failure(fmt.Sprintf("GATEWAY_REPLY_INVALID: the gateway answered HTTP %d, so the request may have taken effect, but its reply is not usable: %v", response.Status, err))
	}
	return result
}

func (e *executor) request(arguments []byte) (Request, error) {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	if err := input.Check(arguments); err != nil {
		return Request{}, err
	}
	if err := validate(e.inputSchema, arguments); err != nil {
		return Request{}, err
	}
	body, err := rawjson.ParseObject(arguments)
	if err != nil {
		return Request{}, err
	}

	request := Request{
		Method: e.Method, Path: e.Path, RequiredScope: e.RequiredScope, Prefer: toolPreferences,
		Delegated: e.Delegated, Headers: e.Headers, ReadOnly: e.Annotations.ReadOnly,
	}
	for _, name := range e.PathArguments {
		value := body.Text(name)
		segment, err := input.Segment(value)
		if err != nil || slices.Contains(e.Reserved, strings.ToLower(value)) {
			return Request{}, input.Errorf(name, "%q is not an id", value)
		}
		request.Path = strings.Replace(request.Path, "{"+name+"}", segment, 1)
		body = body.With(name, nil)
	}
	if e.Idempotency != NoKey {
		request.IdempotencyKey = body.Text("idempotencyKey")
	}
	if e.Idempotency == KeyInHeader {
		body = body.With("idempotencyKey", nil)
	}
	if len(body) > 0 {
		request.Body = body.JSON()
	}
	return request, nil
}

func (e *executor) result(body []byte) (Result, error) {
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	structured, err := Redact(body)
	if err != nil {
		return Result{}, errors.New("it is not JSON")
	}
	text, err := jsontext.AppendFormat(nil, structured, jsontext.WithIndent("  "))
	if err != nil {
		return Result{}, err
	}
	if structured[0] == '[' {
		structured = rawjson.Object{{Name: "items", Value: structured}}.JSON()
	}
	result := Result{Text: string(text), Structured: structured}
	switch {
	case e.OutputSchema != nil:
		return result, validate(e.outputSchema, structured)
	case structured[0] != '{':
		return Result{}, errors.New("it is neither an object nor an array")
	}
	return result, nil
}

func validate(schema func() (*input.Schema, error), value []byte) error {
	compiled, err := schema()
	if err != nil {
		return fmt.Errorf("the tool's schema is faulty: %w", err)
	}
	return compiled.Validate(value)
}
