package local

import (
	"context"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/local/models"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/rawjson"
)

// An agentHost is execute_agent's way to the tools. It is one more host of
// the relay, so it can have no tool, and no way round the gate, that the real one lacks.
type agentHost struct {
	relay upstream.InProcess

	mu     sync.Mutex
	client *upstream.Client // nil until the first run
}

// register adds the model tools to the server behind the relay.
func (h *agentHost) register(server *mcp.Server) {
	// The tools are listed for each run, since the connectors' change with writ.yaml.
	models.Register(server, models.Host{Tools: h.tools, Call: h.call})
}

func (h *agentHost) connect(ctx context.Context) (_ *upstream.Client, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client == nil {
		h.client, err = upstream.Connect(ctx, upstream.Endpoint{InProcess: h.relay}, upstream.Options{})
	}
	return h.client, err
}

func (h *agentHost) tools(ctx context.Context) (tools []*mcp.Tool, _ error) {
	c, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	list, err := c.List(ctx, c.Voice, "tools/list", "tools", nil)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(rawjson.Array(list.Items...), &tools)
	return tools, err
}

func (h *agentHost) call(ctx context.Context, name string, args jsontext.Value) (result *mcp.CallToolResult, _ error) {
	c, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := c.Ask(ctx, c.Voice, "tools/call", rawjson.Object{{Name: "name", Value: rawjson.Quote(name)}}.With("arguments", args))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(answer.JSON(), &result)
	return result, err
}

// close lets the agent's writes finish.
func (h *agentHost) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.client != nil {
		h.client.Close()
	}
}
