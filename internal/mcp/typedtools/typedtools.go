// Package typedtools offers the connectors' operations as ordinary MCP tools.
// The gateway makes each write, and the relay waits for it and answers.
package typedtools

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// listAge is how old a list a call trusts. The gateway checks each call against today's operation in any case.
const listAge = time.Second

// A Source is the typed tools of one gateway.
type Source struct {
	operations func(context.Context) ([]action.Operation, error)

	mu       sync.Mutex
	listed   []*tool
	listedAt time.Time
}

// New returns the source of the operations that a function lists.
func New(operations func(context.Context) ([]action.Operation, error)) *Source {
	return &Source{operations: operations}
}

// tools returns a list that is no older than maxAge. If the gateway is away it returns the last one, so that a call can say so.
func (s *Source) tools(ctx context.Context, maxAge time.Duration) ([]*tool, error) {
	s.mu.Lock()
	listed, listedAt := s.listed, s.listedAt
	s.mu.Unlock()
	if time.Since(listedAt) < maxAge {
		return listed, nil
	}
	operations, err := s.operations(ctx)
	if err != nil && listedAt.IsZero() {
		return nil, fmt.Errorf("the gateway gave no list of operations: %w", err)
	}
	if err == nil {
		listed = toolsOf(operations)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed, s.listedAt = listed, time.Now()
	return listed, nil
}

// List implements [relay.Source].
func (s *Source) List(ctx context.Context, _ *relay.Request, page rawjson.Object) (rawjson.Object, error) {
	tools, err := s.tools(ctx, 0)
	definitions := make([]jsontext.Value, len(tools))
	for n, t := range tools {
		definitions[n] = t.definition()
	}
	return relay.AddTools(page, definitions...), err
}

// Prepare implements [relay.Source].
func (s *Source) Prepare(ctx context.Context, r *relay.Request) (*relay.Call, error) {
	if r.EffectType != action.ToolCall || ownName.MatchString(r.Tool) {
		return nil, nil
	}
	tools, err := s.tools(ctx, listAge)
	n := slices.IndexFunc(tools, func(t *tool) bool { return t.name == r.Tool })
	if n < 0 {
		return nil, err
	}
	question, err := tools[n].address(r.Args)
	return &relay.Call{Question: question, Definition: tools[n].definition(), Word: resultOf}, err
}

// resultOf words an outcome as a tool's result.
func resultOf(ruling *action.Ruling) rawjson.Object {
	outcome, _ := json.Marshal(struct { // a ruling has been encoded before
		RunID  string         `json:"runId"`
		State  action.State   `json:"state"`
		Basis  receipt.Basis  `json:"basis,omitzero"`
		Result jsontext.Value `json:"result,omitzero"`
		Error  *action.Error  `json:"error,omitzero"`
	}{ruling.RunID, ruling.State, ruling.Basis, ruling.Result, ruling.Error})
	if ruling.Error != nil {
		return protocol.ErrorResult(string(outcome))
	}
	return protocol.TextResult(string(outcome)).With("structuredContent", outcome)
}
