package client

import (
	"context"
	"net/http"

	"writ.example/writ/internal/api/wire"
	"writ.example/writ/toolset"
)

// Caller asks whom the gateway takes this client for.
func (c *Client) Caller(ctx context.Context) (wire.Caller, error) {
	return call[wire.Caller](ctx, c, toolset.Request{Method: http.MethodGet, Path: "/v1/caller"}, nil)
}
