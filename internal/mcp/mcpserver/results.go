package mcpserver

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/x/rawjson"
)

// Results holds what tools have answered, on its way past the SDK, which would encode it four times over.
// The SDK sees a number as the structured content, and the transport puts the real content in its place.
type Results struct {
	mu     sync.Mutex
	last   int
	byName map[string]content
}

type content struct {
	text       string
	structured json.RawMessage
}

type resultsKey struct{}

// Context returns one under which a server of this package leaves its tools' results in r.
func (r *Results) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, resultsKey{}, r)
}

func (r *Results) keep(c content) (number json.RawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last++; r.byName == nil {
		r.byName = map[string]content{}
	}
	name := strconv.Itoa(r.last)
	r.byName[name] = c
	return json.RawMessage(name)
}

// Restore returns a tool call's result, as the SDK has written it, with its content.
func (r *Results) Restore(result jsontext.Value) jsontext.Value {
	fields, _ := rawjson.ParseObject(result) // anything else names no content
	name := string(fields.Get("structuredContent"))
	r.mu.Lock()
	c, kept := r.byName[name]
	delete(r.byName, name)
	r.mu.Unlock()
	if !kept {
		return result
	}
	text := rawjson.Object{{Name: "type", Value: rawjson.Quote("text")}, {Name: "text", Value: rawjson.Quote(c.text)}}
	return fields.With("content", rawjson.Array(text.JSON())).With("structuredContent", jsontext.Value(c.structured)).JSON()
}

// keepResults takes the content out of each result that has both text and structure.
func keepResults(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		results, _ := ctx.Value(resultsKey{}).(*Results)
		if call, _ := result.(*mcp.CallToolResult); results != nil && call != nil && len(call.Content) == 1 {
			text, _ := call.Content[0].(*mcp.TextContent)
			if structured, _ := call.StructuredContent.(json.RawMessage); text != nil && structured != nil {
				call.Content, call.StructuredContent = call.Content[:0], results.keep(content{text.Text, structured})
			}
		}
		return result, err
	}
}
