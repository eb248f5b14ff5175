package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
)

// A ServerError is a JSON-RPC error from the server.
type ServerError struct{ Reply *Reply }

func (e *ServerError) Error() string {
	fault := e.Reply.Fields.Object("error")
	return fmt.Sprintf("the server answered with error %s: %s", fault.Get("code"), clip.Text(fault.Text("message"), 500))
}

// resultOf opens the result of a call, or returns why there is none.
func resultOf(reply *Reply, err error) (rawjson.Object, error) {
	if err != nil {
		return nil, err
	}
	if reply.Fields.Get("result") == nil {
		return nil, &ServerError{reply}
	}
	return reply.Fields.Object("result"), nil
}

// A Voice is how Writ words requests of its own on a connection: as its host would.
type Voice struct {
	Revision string
	// Meta is the _meta that each request needs in the stateless era.
	Meta rawjson.Object
}

// Request returns a request that only reads.
func (v Voice) Request(method string, params rawjson.Object) Request {
	if v.Meta != nil {
		params = params.With("_meta", v.Meta.JSON())
	}
	return Request{Message: jsonrpc.NewRequest(NewID(), method, params), Revision: v.Revision, Repeatable: true}
}

// Ask makes a request that only reads, and opens its result.
func (c *Conn) Ask(ctx context.Context, v Voice, method string, params rawjson.Object) (rawjson.Object, error) {
	return resultOf(c.Call(ctx, v.Request(method, params)))
}

// A list ends at these bounds, whatever the server's cursors say.
const (
	maxPages     = 1000
	maxListBytes = rawjson.MaxBytes - 1<<20
)

// A List is all pages of one.
type List struct {
	Items []jsontext.Value
	// LastCursor is the one that asked for the last page, or nil if there was but one.
	LastCursor *string
	// Product is what a stateless server calls itself.
	Product string
}

// List reads every page of a list. first is the result for the first page, if the caller has it.
func (c *Conn) List(ctx context.Context, v Voice, method, field string, first rawjson.Object) (list List, err error) {
	if first == nil {
		if first, err = c.Ask(ctx, v, method, nil); err != nil {
			return List{}, err
		}
	}
	size, seen := 0, map[string]bool{}
	for page := first; ; {
		list.Items = append(list.Items, page.Items(field)...)
		if size += len(page.Get(field)); size > maxListBytes {
			return List{}, fmt.Errorf("the server's %s are over the limit of %d MiB", field, maxListBytes>>20)
		}
		list.Product = page.Object("_meta").Object(protocol.MetaServer).Text("name")
		next := page.Text("nextCursor")
		if page.Get("nextCursor").Kind() != '"' || seen[next] || len(seen) == maxPages {
			return list, nil
		}
		seen[next] = true
		page, err = c.Ask(ctx, v, method, rawjson.Object{{Name: "cursor", Value: page.Get("nextCursor")}})
		// An empty cursor is a cursor, but some servers mean the end by it. They refuse it, or start again.
		if _, refused := errors.AsType[*ServerError](err); next == "" && (refused || bytes.Equal(page.Get(field), first.Get(field))) {
			return list, nil
		}
		if err != nil {
			return List{}, err
		}
		list.LastCursor = &next
	}
}

// Tools returns the usable tools among definitions, each once, and logs the
// others. Two different tools with one name are both left out.
func (c *Conn) Tools(definitions []jsontext.Value) []protocol.Tool {
	var tools []protocol.Tool
	first, ambiguous := map[string]jsontext.Value{}, map[string]bool{}
	for _, definition := range definitions {
		tool, err := protocol.ParseTool(definition)
		switch earlier := first[tool.Name]; {
		case err != nil:
			c.options.Log.Warn("a tool is left out, since its definition is not valid", "tool", clip.Text(tool.Name, 128), "error", err)
		case earlier == nil:
			first[tool.Name], tools = definition, append(tools, tool)
		case !bytes.Equal(earlier, definition):
			c.options.Log.Warn("a tool is left out, since it has two definitions", "tool", tool.Name)
			ambiguous[tool.Name] = true
		}
	}
	return slices.DeleteFunc(tools, func(tool protocol.Tool) bool { return ambiguous[tool.Name] })
}
