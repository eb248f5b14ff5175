package mcpserver

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/x/rawjson"
)

// batchRevision is the one protocol revision in which a server must accept batches.
const batchRevision = "2025-03-26"

// ServeStdio serves one host until its input ends and every call is answered, or until ctx ends, which cancels the calls.
func ServeStdio(ctx context.Context, server *mcp.Server, in io.Reader, out io.Writer) error {
	c := &stdio{
		out: jsonrpc.NewWriter(out), incoming: make(chan sdk.Message), closed: make(chan struct{}),
		pending: map[sdk.ID]*exchange{},
	}
	go c.readLines(jsonrpc.NewReader(in, jsonrpc.MaxMessageBytes))
	// Only the end of its connection makes the SDK cancel calls. At the end of ctx it waits for them.
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	if err := server.Run(c.results.Context(ctx), c); ctx.Err() == nil {
		return err
	}
	return nil
}

// stdio stands in for the SDK's own transport, which ends the session at the
// first bad line, drops calls that are under way when input ends, and rounds ids.
type stdio struct {
	out       *jsonrpc.Writer
	incoming  chan sdk.Message
	closed    chan struct{}
	closeOnce sync.Once
	// unanswered counts the lines that still await their response.
	unanswered sync.WaitGroup
	results    Results

	mu       sync.Mutex
	pending  map[sdk.ID]*exchange
	revision string
}

// An exchange is one line's requests, and their responses so far.
type exchange struct {
	isBatch   bool
	waiting   int
	responses []jsontext.Value
}

func (c *stdio) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *stdio) SessionID() string { return "" }

func (c *stdio) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return nil
}

func (c *stdio) Read(ctx context.Context) (sdk.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *stdio) readLines(lines *jsonrpc.Reader) {
	defer c.Close()
	for {
		line, err := lines.Next()
		if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
			_ = c.out.Write(refusal.Response()) // a broken output ends the session at the next response
			continue
		}
		if err != nil {
			c.unanswered.Wait()
			return
		}
		for _, request := range c.accept(line) {
			select {
			case c.incoming <- request:
			case <-c.closed:
				return
			}
		}
	}
}

// accept returns the sound requests and notifications of a line, and answers the rest.
func (c *stdio) accept(line []byte) (requests []*sdk.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	parts, isBatch := jsonrpc.SplitBatch(line)
	if isBatch = isBatch && c.revision == batchRevision; !isBatch {
		parts = []jsontext.Value{line}
	}
	x := &exchange{isBatch: isBatch}
	for _, part := range parts {
		message, refusal := jsonrpc.Parse(part)
		if refusal != nil {
			x.responses = append(x.responses, refusal.Response())
			continue
		}
		if message.Method == "" {
			continue // a response, though this server asks nothing
		}
		request := &sdk.Request{ID: toSDK(message.ID), Method: message.Method, Params: []byte(message.Fields.Get("params"))}
		switch {
		case c.pending[request.ID] != nil:
			x.responses = append(x.responses, jsonrpc.Errorf(nil, jsonrpc.CodeInvalidRequest, "a request with id %s is still under way", message.ID).Response())
			continue
		case message.Method == "initialize":
			c.revision = message.Params.Text("protocolVersion")
		}
		// A subscription lasts as long as the session, so the session must not wait for it.
		if message.IsRequest() && message.Method != "subscriptions/listen" {
			c.pending[request.ID] = x
			x.waiting++
		}
		requests = append(requests, request)
	}
	if x.waiting > 0 {
		c.unanswered.Add(1)
	} else {
		_ = c.flush(x) // as in readLines
	}
	return requests
}

func (c *stdio) Write(_ context.Context, message sdk.Message) error {
	response, isResponse := message.(*sdk.Response)
	var encoded []byte
	var err error
	if isResponse && response.Error == nil {
		encoded = jsonrpc.Result(fromSDK(response.ID), c.results.Restore(jsontext.Value(response.Result)))
	} else if encoded, err = sdk.EncodeMessage(message); err != nil {
		return err
	}
	if !isResponse {
		return c.out.Write(encoded)
	}
	if response.Error != nil {
		fields, _ := rawjson.ParseObject(encoded) // the SDK has just written it
		fault := fields.Object("error")
		if string(fault.Get("code")) == "0" { // as the SDK leaves some of its own
			fault = fault.With("code", strconv.AppendInt(nil, jsonrpc.CodeInvalidRequest, 10))
		}
		encoded = jsonrpc.Failure(fromSDK(response.ID), fault.JSON())
	}

	c.mu.Lock()
	x := c.pending[response.ID]
	delete(c.pending, response.ID)
	if x == nil {
		c.mu.Unlock()
		return c.out.Write(encoded)
	}
	x.responses = append(x.responses, encoded)
	x.waiting--
	complete := x.waiting == 0
	c.mu.Unlock()
	if !complete {
		return nil
	}
	defer c.unanswered.Done()
	return c.flush(x)
}

func (c *stdio) flush(x *exchange) error {
	switch {
	case len(x.responses) == 0:
		return nil
	case x.isBatch:
		return c.out.Write(rawjson.Array(x.responses...))
	default:
		return c.out.Write(x.responses[0])
	}
}

// numberMark starts the string that stands, inside the SDK, for a number which it would round.
const numberMark = "\x00number:"

func toSDK(id jsontext.Value) sdk.ID {
	var value any
	if text, err := jsontext.AppendUnquote(nil, id); id.Kind() == '"' && err == nil {
		value = string(text)
	} else if n, err := strconv.ParseInt(string(id), 10, 53); err == nil {
		value = float64(n)
	} else if id != nil {
		value = numberMark + string(id)
	}
	converted, _ := sdk.MakeID(value) // it takes all three
	return converted
}

func fromSDK(id sdk.ID) jsontext.Value {
	if n, ok := id.Raw().(int64); ok {
		return strconv.AppendInt(nil, n, 10)
	}
	text, _ := id.Raw().(string)
	if raw, ok := strings.CutPrefix(text, numberMark); ok && jsontext.Value(raw).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return jsontext.Value(raw)
	}
	return rawjson.Quote(text)
}

// InProcess returns the server as a relay connects to it.
func InProcess(server *mcp.Server) func(ctx context.Context, in io.Reader, out io.Writer) error {
	return func(ctx context.Context, in io.Reader, out io.Writer) error { return ServeStdio(ctx, server, in, out) }
}
