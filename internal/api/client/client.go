// Package client calls a gateway's HTTP routes, for Writ's own commands.
package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/x/weburl"
	"writ.example/writ/toolset"
)

// A Client is safe for concurrent use.
type Client struct{ toolset.Gateway }

// Connect returns a client for the gateway at url. Unless it is given a transport, it uses the environment's [TLSFiles].
func Connect(url string, options toolset.ClientOptions) (_ *Client, err error) {
	if options.Transport == nil {
		if options.Transport, err = (TLSFiles{}).OrEnvironment().Transport(); err != nil {
			return nil, err
		}
	}
	options.AllowPlainHTTP = AllowsPlainHTTP()
	gateway, err := toolset.NewClient(url, options)
	if err != nil {
		return nil, AdvisePlainHTTP(err)
	}
	return &Client{gateway}, nil
}

// AllowsPlainHTTP reports whether the user has permitted plain HTTP beyond loopback.
func AllowsPlainHTTP() bool { return os.Getenv("WRIT_ALLOW_PLAIN_HTTP") == "1" }

// AdvisePlainHTTP adds, to the refusal of an http:// address, how to permit it.
func AdvisePlainHTTP(err error) error {
	if errors.Is(err, weburl.ErrPlainHTTP) {
		return fmt.Errorf("%w; use https://, or set WRIT_ALLOW_PLAIN_HTTP=1 on a network that you trust", err)
	}
	return err
}

// call sends body, if it is not nil, and decodes the answer as a T.
// A refusal is an [*action.Error]; the T then holds whatever came with it.
func call[T any](ctx context.Context, c *Client, request toolset.Request, body any) (reply T, err error) {
	if body != nil {
		if request.Body, err = json.Marshal(body); err != nil {
			return reply, err
		}
	}
	response, err := c.Send(ctx, request)
	if err != nil || response.Status == http.StatusNoContent {
		return reply, err
	}
	err = json.Unmarshal(response.Body, &reply)
	if response.Status/100 != 2 {
		var refusal wire.Reply
		if json.Unmarshal(response.Body, &refusal) != nil || refusal.Error == nil {
			return reply, fmt.Errorf("GATEWAY_ERROR: HTTP %d, and not in a Writ gateway's words", response.Status)
		}
		return reply, refusal.Error
	}
	if err != nil {
		return reply, fmt.Errorf("the answer to %s %s is not a Writ gateway's: %w", request.Method, request.Path, err)
	}
	return reply, nil
}
