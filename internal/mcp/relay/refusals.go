package relay

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/upstream"
)

// This file tells the gateway of the calls of withheld and unknown tools, which the relay answers without a decision.

// refusalWait is how long a host's answer waits for the gateway to hear of it.
const refusalWait = 2 * time.Second

var errUnknownTool = action.Errorf(action.CodeToolUnknown, "there is no such tool")

// unknownTool returns an error that is MCP's to the host, and Writ's own to the log.
func unknownTool(id jsontext.Value, name string) error {
	return errors.Join(jsonrpc.Errorf(id, jsonrpc.CodeInvalidParams, "unknown tool %.128q", name), errUnknownTool)
}

// logRefusal has the call logged, if err says that its tool is withheld or unknown.
func (c *call) logRefusal(ctx context.Context, err error) {
	var destination string
	if c.Call != nil && c.Question.Target.Name != "" {
		destination = action.ServerScheme + c.Question.Target.Name
	}
	c.x.logRefusal(ctx, destination, err)
}

// logUnknownTool has a call logged that no source has taken, and that Writ's own server does not know either.
func (x *exchange) logUnknownTool(ctx context.Context, reply *upstream.Reply) {
	if strings.HasPrefix(reply.Fields.Object("error").Text("message"), "unknown tool") {
		x.logRefusal(ctx, "", errUnknownTool)
	}
}

func (x *exchange) logRefusal(ctx context.Context, destination string, err error) {
	// The local runtime's reads need no gateway.
	if refusal, ok := action.RefusalOf(err, destination, x.Params.Text("name")); ok && x.gate != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refusalWait)
		defer cancel()
		_ = x.gate.Refused(ctx, refusal) // the call is refused whether or not the gateway hears
	}
}
