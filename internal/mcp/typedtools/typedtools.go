// Package typedtools offers the connectors' operations as ordinary MCP tools.
//
// They are listed by a server in this process, behind the relay, which does the
// waiting, joining and delivering as for any tool. No call of one reaches that
// server: the gateway makes the write, and the relay answers with its outcome.
package typedtools

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/mcpserver"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// A Set is the typed tools of one gateway.
type Set struct {
	Relay      *relay.Relay
	operations func(context.Context) ([]action.Operation, error)

	mu     sync.Mutex
	listed []*tool
	// byName keeps a tool that is no longer listed, for a call of it that is waiting.
	byName map[string]*tool
}

// New adds the operations to the tools of a server, and puts a relay in front of it.
func New(server *mcp.Server, operations func(context.Context) ([]action.Operation, error), options upstream.Options) *Set {
	endpoint := upstream.Endpoint{InProcess: func(ctx context.Context, in io.Reader, out io.Writer) error {
		return mcpserver.ServeStdio(ctx, server, in, out)
	}}
	s := &Set{operations: operations, Relay: &relay.Relay{Endpoint: endpoint, Options: options, HideRoots: true, GatewaySends: true}}
	server.AddReceivingMiddleware(s.addToList)
	return s
}

func (s *Set) addToList(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		list, isList := result.(*mcp.ListToolsResult)
		if err != nil || !isList || list.NextCursor != "" {
			return result, err
		}
		tools, err := s.refresh(ctx)
		for _, t := range tools {
			list.Tools = append(list.Tools, t.definition())
		}
		return list, err
	}
}

// refresh returns the last list if the gateway is away, so that a call can say so.
func (s *Set) refresh(ctx context.Context) ([]*tool, error) {
	operations, err := s.operations(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && s.byName == nil {
		return nil, errors.Join(errors.New("the gateway gave no list of operations"), err)
	}
	if err == nil {
		if s.listed = toolsOf(operations); s.byName == nil {
			s.byName = map[string]*tool{}
		}
		for _, t := range s.listed {
			s.byName[t.name] = t
		}
	}
	return s.listed, nil
}

// Gate returns the gate to serve the relay with, for the caller whose own gate is given.
func (s *Set) Gate(caller relay.Gate) relay.Gate { return gate{caller, s} }

type gate struct {
	relay.Gate
	set *Set
}

// Pin trusts the list, which is the gateway's own. That checks each call against its operation, so none needs a fresh list.
func (gate) Pin(_ context.Context, listing action.Listing) (standings []action.Standing, err error) {
	standings = make([]action.Standing, len(listing.Tools))
	for n, definition := range listing.Tools {
		standings[n].ReadOnly = true
		if standings[n].Digest, err = receipt.Digest(definition); err != nil {
			return nil, err
		}
	}
	return standings, nil
}

func (g gate) Call(ctx context.Context, call action.CallRequest) (*action.Ruling, error) {
	g.set.mu.Lock()
	t := g.set.byName[call.Tool]
	g.set.mu.Unlock()
	switch isTool := call.EffectType == action.ToolCall && !call.UpdatesTask; {
	case isTool && call.Definition == "" && call.RunID == "":
		return nil, errors.New("the call has not been checked against its tool")
	case !isTool || t == nil:
		return &action.Ruling{Proceed: true}, nil // another set's, which asks the gateway itself
	}
	call, err := t.address(call)
	if err != nil {
		return nil, err
	}
	ruling, err := g.Gate.Call(ctx, call)
	if err == nil && ruling.State.Settled() && (ruling.Error == nil || ruling.Result != nil) {
		ruling.Result, err = resultOf(ruling)
		ruling.Basis = receipt.BasisReply // however the outcome became known, the relay now has a result to give
	}
	return ruling, err
}

// Poll has no errands: the gateway makes its own lookups and undos.
func (gate) Poll(ctx context.Context, _ action.Server, _ string, _ time.Duration) (*action.Errand, error) {
	<-ctx.Done()
	return nil, nil
}

// resultOf words an outcome as a tool's result.
func resultOf(ruling *action.Ruling) (jsontext.Value, error) {
	outcome, err := json.Marshal(struct {
		RunID  string         `json:"runId"`
		State  action.State   `json:"state"`
		Basis  receipt.Basis  `json:"basis,omitzero"`
		Result jsontext.Value `json:"result,omitzero"`
		Error  *action.Error  `json:"error,omitzero"`
	}{ruling.RunID, ruling.State, ruling.Basis, ruling.Result, ruling.Error})
	result := rawjson.Object{{Name: "content", Value: rawjson.Array(protocol.TextContent(string(outcome)))}}
	if ruling.Error != nil {
		return result.With("isError", jsontext.Value("true")).JSON(), err
	}
	return result.With("structuredContent", outcome).JSON(), err
}
