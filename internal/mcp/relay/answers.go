package relay

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// This file words what Writ itself tells a host. None of it says how to approve: the reader is a model.

// codeGoverned is Writ's refusal of a request that has no isError result.
const codeGoverned = -32000

// say responds, unless the host has given the request up.
func (x *exchange) say(ctx context.Context, r response) {
	if ctx.Err() == nil {
		_ = x.respond(r) // the host may have gone
	}
}

func (x *exchange) refuse(code int, format string, args ...any) {
	_ = x.respond(response{raw: jsonrpc.Errorf(x.ID, code, format, args...).Response()}) // as above
}

func (x *exchange) forward(ctx context.Context, reply *upstream.Reply, err error) {
	x.say(ctx, x.responseOf(reply, err))
}

// responseOf returns a server's reply, or why there is none, with the server's HTTP status if it gave one.
func (x *exchange) responseOf(reply *upstream.Reply, err error) response {
	if fault, ok := errors.AsType[*upstream.ServerError](err); ok {
		return response{jsonrpc.Failure(x.ID, fault.Reply.Fields.Get("error")), fault.Reply.Status, fault.Reply.Header}
	}
	if err == nil {
		return response{reply.Raw, reply.Status, reply.Header}
	}
	r := response{raw: jsonrpc.Errorf(x.ID, jsonrpc.CodeInternal, "Writ got no response from the server: %v", err).Response(), status: http.StatusBadGateway}
	if refusal, ok := errors.AsType[*upstream.StatusError](err); ok && refusal.Status >= http.StatusBadRequest {
		r.status, r.header = refusal.Status, refusal.Header
	}
	if _, exited := errors.AsType[*upstream.ExitError](err); exited && x.Method == "server/discover" {
		// Some old servers die of it. This answer sends the host on to initialize, which starts the server again.
		r = response{raw: jsonrpc.Errorf(x.ID, jsonrpc.CodeMethodNotFound, "the server does not know server/discover").Response()}
	}
	return r
}

// fail answers a call that was not let through.
func (c *call) fail(ctx context.Context, err error) {
	refusal, refused := errors.AsType[*action.Error](err)
	_, fromGate := errors.AsType[gateError](err)
	effect := " This call was not sent."
	if c.attempted {
		effect = " The call was sent before that, and its outcome is unknown: do not try to make the change in another way."
	} else if c.unsure && refused && (refusal.Code == action.CodeUnauthenticated || refusal.Code.IsTransient()) {
		// These come before any look for an earlier try, whose answer the client may have lost.
		effect = " It is not known whether this call was sent. Tell the user. The same call again will not run it twice."
	}
	fault, malformed := errors.AsType[*jsonrpc.Error](err)
	issues, faulty := errors.AsType[invalid.Issues](err)
	switch {
	case malformed:
		c.say(ctx, response{raw: fault.Response()})
	case faulty:
		c.say(ctx, c.own(fmt.Sprintf("%s: %v.%s", action.CodeInvalidRequest, issues, effect)))
	case refused:
		c.say(ctx, c.own(fmt.Sprintf("%v.%s", refusal, effect)))
	case fromGate && c.unsure:
		c.say(ctx, c.own(fmt.Sprintf("ACTION_GATEWAY_REQUIRED: Writ's gateway did not answer (%v), so it is not known whether it has sent this call. "+
			"Tell the user. The same call again will not run it twice.", err)))
	case fromGate:
		c.say(ctx, c.own(fmt.Sprintf("ACTION_GATEWAY_REQUIRED: Writ lets no call through without its gateway (%v).%s An identical earlier one may have been. Tell the user.", err, effect)))
	default:
		c.forward(ctx, nil, err)
	}
}

// pending says why a write has no outcome yet, and what to do next.
func (c *call) pending(ruling *action.Ruling) response {
	var text string
	switch ruling.State {
	case action.AwaitingApproval, action.Admitted:
		text = fmt.Sprintf("AWAITING_APPROVAL: this call has not run: %s. Tell the user that it waits for them (%s, until %s). "+
			"Once they have decided, make the same call again with exactly the same arguments.", ruling.Reason, c.RunID, ruling.ExpiresAt)
	case action.Running:
		text = fmt.Sprintf("STILL_RUNNING: this call has been sent, and the server has not answered yet (%s). "+
			"To get its result, make the same call again with exactly the same arguments; that will not run it twice.", c.RunID)
	default:
		text = fmt.Sprintf("%v (%s). Tell the user, and do not try to make the change in another way. "+
			"The same call again will not run it twice, and gets the outcome once that is known.", ruling.Error, c.RunID)
	}
	return c.own(text + c.repeatNote())
}

func (c *call) repeatNote() string {
	if !c.joined {
		return ""
	}
	return " This call repeats an identical earlier one, and was joined to it."
}

// outcome answers with what the gateway has kept of an action that has settled.
func (c *call) outcome(ruling *action.Ruling) response {
	note := fmt.Sprintf("Writ: this call repeats an identical earlier one (%s), and was not run again. This is that call's result.", c.RunID)
	switch replied := ruling.Basis == receipt.BasisReply || ruling.Basis == receipt.BasisRunner; {
	case ruling.Error != nil && ruling.Error.Code == action.CodeServerError:
		return response{raw: jsonrpc.Failure(c.ID, ruling.Result)}
	case replied && ruling.Result != nil:
		result, _ := rawjson.ParseObject(ruling.Result) // the gateway keeps only objects
		if c.EffectType == action.ToolCall && c.joined {
			result = result.With("content", rawjson.Array(append(result.Items("content"), protocol.TextContent(note))...))
		}
		return c.result(result, note)
	case ruling.Error != nil && ruling.Error.Code == action.CodeExpired:
		return c.own(fmt.Sprintf("%s: the request to run this call expired, and nothing was done (%s). Make the same call again to ask anew.", action.CodeExpired, c.RunID))
	case ruling.Error != nil:
		return c.own(fmt.Sprintf("%v (%s). The change was not made.%s", ruling.Error, c.RunID, c.repeatNote()))
	}
	text := fmt.Sprintf("SUCCEEDED: the server's reply was lost, but a %s has confirmed that this call was applied (%s). Do not make it again.%s", ruling.Basis, c.RunID, c.repeatNote())
	// A host throws away a successful result that lacks the structure which the tool declares.
	if tool, _ := rawjson.ParseObject(c.definition); tool == nil || tool.Get("outputSchema") != nil || c.EffectType != action.ToolCall {
		return c.own(text)
	}
	return c.result(rawjson.Object{{Name: "content", Value: rawjson.Array(protocol.TextContent(text))}}, text)
}

// own returns Writ's own word on a call, in a form that the host accepts for it.
func (c *call) own(text string) response {
	if c.EffectType != action.ToolCall {
		return response{raw: jsonrpc.Errorf(c.ID, codeGoverned, "%s", text).Response()}
	}
	return c.result(rawjson.Object{{Name: "content", Value: rawjson.Array(protocol.TextContent(text))}, {Name: "isError", Value: jsontext.Value("true")}}, text)
}

// result returns a result in the host's revision. A host that has asked for a task
// takes only a handle or an error, so it gets an error with the text and the result.
func (c *call) result(result rawjson.Object, text string) response {
	if protocol.IsStateless(c.host.Revision) {
		result = result.With("resultType", rawjson.Quote("complete"))
	} else if c.Params.Get("task") != nil {
		fault, _ := rawjson.ParseObject(jsonrpc.Errorf(nil, codeGoverned, "%s", text).Object())
		return response{raw: jsonrpc.Failure(c.ID, fault.With("data", result.JSON()).JSON())}
	}
	return response{raw: jsonrpc.Result(c.ID, result.JSON())}
}
