// Package mcpserver serves Writ's own tools through the official MCP SDK.
package mcpserver

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/toolset"
	"writ.example/writ/toolset/actions"
	"writ.example/writ/toolset/aura"
)

// Resources are those of the server that [Actions] returns.
var Resources = []*mcp.Resource{{
	URI: actions.CatalogURI, Name: "catalog", Title: "What can be proposed", MIMEType: "application/json",
	Description: "Each operation's effectType, destination and tool, and the JSON Schema of its args.",
}}

// Options say what a server offers.
type Options struct {
	Name, Version string
	// Each set of tools is served if it has a gateway. Actions comes with the catalog.
	Actions, Aura toolset.Gateway
	// Schemas, if set, rewrites the schemas that are listed.
	Schemas toolset.SchemaAdapter
}

// New returns a server with Writ's own tools.
func New(o Options) *mcp.Server {
	var instructions []string
	capabilities := &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}
	if o.Actions != nil {
		instructions, capabilities.Resources = append(instructions, actions.Instructions), &mcp.ResourceCapabilities{}
	}
	if o.Aura != nil {
		instructions = append(instructions, aura.Instructions)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: o.Name, Version: o.Version}, &mcp.ServerOptions{
		Instructions: strings.Join(instructions, "\n\n"), Capabilities: capabilities,
		// The catalog is the caller's own, and changes with writ.yaml.
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	host := toolset.SDKHost(server)
	if o.Schemas != nil {
		host = toolset.WithSchemas(host, o.Schemas)
	}
	var listed []toolset.Contract
	add := func(gateway toolset.Gateway, contracts []toolset.Contract) {
		toolset.Register(host, gateway, contracts...)
		listed = append(listed, contracts...)
	}
	if o.Actions != nil {
		add(o.Actions, actions.Contracts())
		server.AddResource(Resources[0], func(ctx context.Context, _ *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return readCatalog(ctx, o.Actions)
		})
	}
	if o.Aura != nil {
		add(o.Aura, aura.Contracts())
	}
	server.AddReceivingMiddleware(listInOrder(listed), keepResults)
	return server
}

// Actions returns a server with the eight action tools and the catalog.
func Actions(name, version string, gateway toolset.Gateway) *mcp.Server {
	return New(Options{Name: name, Version: version, Actions: gateway})
}

// Empty returns a server that offers tools, and has none yet.
func Empty(name, version string) *mcp.Server { return New(Options{Name: name, Version: version}) }

func readCatalog(ctx context.Context, gateway toolset.Gateway) (*mcp.ReadResourceResult, error) {
	result := toolset.Bind(toolset.Contract{
		Method: http.MethodGet, Path: actions.CatalogPath, RequiredScope: "actions:read", Idempotency: toolset.NoKey,
		InputSchema: []byte("true"), OutputSchema: []byte("true"),
	}, gateway)(ctx, nil)
	if result.IsError {
		return nil, fmt.Errorf("the gateway gave no catalog: %s", result.Text)
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: actions.CatalogURI, MIMEType: "application/json", Text: result.Text}}}, nil
}

// listInOrder undoes the SDK's sorting by name: the contracts' order is that of use.
func listInOrder(contracts []toolset.Contract) mcp.Middleware {
	place := map[string]int{}
	for n, contract := range contracts {
		place[contract.Name] = n
	}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
				slices.SortStableFunc(list.Tools, func(a, b *mcp.Tool) int { return place[a.Name] - place[b.Name] })
			}
			return result, err
		}
	}
}
