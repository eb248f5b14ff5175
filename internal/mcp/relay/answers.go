package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// This file words what Writ itself tells a host. None of it says how to approve: the reader is a model.
// Each sentence must hold whatever has happened before, and whatever happens next.

// codeGoverned is Writ's refusal of a request that has no isError result.
const codeGoverned = -32000

// say responds, unless the host has given the request up.
func (x *exchange) say(ctx context.Context, r response) {
	if ctx.Err() == nil {
		_ = x.send(r) // the host may have gone
	}
}

func (x *exchange) refuse(code int, format string, args ...any) {
	_ = x.send(response{raw: jsonrpc.Errorf(x.ID, code, format, args...).Response()}) // as above
}

func (x *exchange) forward(ctx context.Context, reply *upstream.Reply, err error) {
	x.say(ctx, x.responseOf(reply, err))
}

// responseOf returns a server's reply, or why there is none, with the server's HTTP status if it gave one.
func (x *exchange) responseOf(reply *upstream.Reply, err error) response {
	if fault, ok := errors.AsType[*upstream.ServerError](err); ok {
		return response{raw: jsonrpc.Failure(x.ID, fault.Reply.Fields.Get("error")), status: fault.Reply.Status, header: fault.Reply.Header}
	}
	if err == nil {
		return response{raw: reply.Raw, status: reply.Status, header: reply.Header}
	}
	if noRoom, ok := errors.AsType[*action.Error](err); ok && noRoom.RetryAfter != "" {
		refusal := jsonrpc.Errorf(x.ID, jsonrpc.CodeInternal, "Writ has no room for the server's response just now: %v", noRoom)
		return response{raw: refusal.Response(), status: http.StatusServiceUnavailable, header: http.Header{"Retry-After": {noRoom.RetryAfter}}}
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

// credentialRefused stands in for a server's 401, which a host would take for a cue to sign in to Writ.
func (r *Relay) credentialRefused(id jsontext.Value) response {
	const refused = "the server %q has refused the credential that Writ has for it (HTTP 401), and its operator has to renew that. Signing in to Writ again will not help"
	return response{raw: jsonrpc.Errorf(id, jsonrpc.CodeInternal, refused, r.target.Name).Response(), status: http.StatusBadGateway}
}

// fail answers a call that was not let through.
func (c *call) fail(ctx context.Context, err error) {
	c.logRefusal(ctx, err)
	refusal, refused := errors.AsType[*action.Error](err)
	_, fromGate := errors.AsType[gateError](err)
	effect := " This call was not sent."
	// These refusals come before any look for an earlier try, whose answer the client may have lost.
	unanswered := !refused || refusal.Code == action.CodeUnauthenticated || refusal.Code.IsTransient()
	switch {
	case c.attempted:
		effect = " Its write was sent before that, and the outcome could not be fetched: do not try to make the change in another way."
	case fromGate && unanswered && c.Call != nil && c.Run == nil && !c.Question.Reads:
		effect = " It is not known whether this call was sent. To find out, make the same call again with exactly the same arguments."
	}
	fault, malformed := errors.AsType[*jsonrpc.Error](err)
	issues, faulty := errors.AsType[invalid.Issues](err)
	switch {
	case malformed:
		c.x.say(ctx, response{raw: fault.Response()})
	case faulty:
		c.x.say(ctx, c.own(fmt.Sprintf("%s: %v. This call was not sent.", action.CodeInvalidRequest, issues)))
	case refused:
		c.x.say(ctx, c.own(fmt.Sprintf("%v.%s", refusal, effect)))
	case fromGate:
		c.x.say(ctx, c.own(fmt.Sprintf("ACTION_GATEWAY_REQUIRED: Writ lets no call through without its gateway (%v).%s An identical earlier one may have been. Tell the user.", err, effect)))
	default:
		c.x.forward(ctx, nil, err)
	}
}

// pending says why a write has no outcome yet, and what to do next.
func (c *call) pending(ruling *action.Ruling) answer {
	const again = "make the same call again with exactly the same arguments"
	var text string
	switch ruling.State {
	case action.AwaitingApproval:
		text = fmt.Sprintf("AWAITING_APPROVAL: this call has not run: %s. Tell the user that it waits for them (%s, until %s). Once they have decided, %s.",
			ruling.Reason, ruling.RunID, ruling.ExpiresAt, again)
	case action.Admitted:
		text = fmt.Sprintf("NOT_STARTED: this call has not run, since another write or an undo was in its way (%s). To go on, %s.", ruling.RunID, again)
	case action.Running:
		text = fmt.Sprintf("STILL_RUNNING: this call has been sent, and the server has not answered yet (%s). To get its outcome, %s", ruling.RunID, again)
		if !ruling.Repeatable {
			text += "; that will not run it twice"
		}
		text += "."
	default:
		text = fmt.Sprintf("%v (%s). Tell the user, and do not try to make the change in another way.", ruling.Error, ruling.RunID)
		if !ruling.Repeatable {
			text += " Until you have been told its outcome, the same call again will not run it twice."
		}
	}
	if c.repeat {
		text += " This call repeats an identical earlier one, and was joined to it."
	}
	return answer{response: c.own(text), tells: action.ToldToReturn}
}

// outcome answers with what the gateway has kept of an action that has settled, or that this call cannot join.
func (c *call) outcome(ruling *action.Ruling) answer {
	var result rawjson.Object
	replied := ruling.Basis == receipt.BasisReply || ruling.Basis == receipt.BasisRunner
	if c.Word != nil && (ruling.Error == nil || ruling.Result != nil) {
		result = c.Word(ruling)
	} else if replied {
		result, _ = rawjson.ParseObject(ruling.Result) // the gateway keeps only objects
	}
	mark := ""
	if c.repeat {
		mark = fmt.Sprintf("Writ: this call repeats an identical earlier one (%s), and was not run again. This is that call's outcome.", ruling.RunID)
	}
	switch {
	case !ruling.State.Settled():
		return c.warning(fmt.Sprintf("%s: an identical call was sent at %s, and its outcome is not known (%s); %s. This call was not sent. Tell the user.",
			action.CodeOutcomeUnknown, ruling.SentAt, ruling.RunID, ruling.Stale))
	case ruling.State == action.Failed:
		return c.failure(ruling, result, mark)
	case ruling.Stale != "":
		return c.alreadyDone(ruling, result, " What it did may no longer hold: "+ruling.Stale+".")
	case c.Word == nil && !replied:
		return c.confirmed(ruling, mark)
	case mark == "" || c.EffectType != action.ToolCall:
		return answer{response: c.result(result, "The call has succeeded."), tells: action.ToldOutcome}
	}
	marked, reaches := markResult(result, mark, c.Definition)
	if !ruling.Repeatable && (!reaches || c.wantsTask()) {
		return c.alreadyDone(ruling, result, "")
	}
	return answer{response: c.result(marked, mark), tells: action.ToldOutcome}
}

func (c *call) failure(ruling *action.Ruling, result rawjson.Object, mark string) answer {
	switch code := ruling.Error.Code; {
	case code == action.CodeExpired:
		expired := c.final(fmt.Sprintf("%s: the request to run this call expired, and nothing was done (%s). Make the same call again to ask anew.", code, ruling.RunID))
		expired.needsNoSecondHearing = true
		return expired
	case code == action.CodeServerError && result != nil:
		result = result.With("message", rawjson.Quote(strings.TrimSpace(result.Text("message")+" "+mark)))
		return answer{response: response{raw: jsonrpc.Failure(c.x.ID, result.JSON())}, tells: action.ToldOutcome}
	case result != nil:
		if mark != "" {
			var reaches bool
			if result, reaches = markResult(result, mark, c.Definition); !reaches {
				result = result.With("structuredContent", nil) // an error needs none
			}
		}
		return answer{response: c.result(result, cmp.Or(mark, ruling.Error.Error())), tells: action.ToldOutcome}
	case code == action.CodeInputNotGiven || code == action.CodeToolError || code == action.CodeServerError:
		return c.final(strings.TrimSpace(fmt.Sprintf("%v (%s). %s", ruling.Error, ruling.RunID, mark)))
	default:
		return c.final(strings.TrimSpace(fmt.Sprintf("%v (%s). The change was not made. %s", ruling.Error, ruling.RunID, mark)))
	}
}

// confirmed answers for a write whose reply was lost, and that has been found applied.
func (c *call) confirmed(ruling *action.Ruling, mark string) answer {
	text := strings.TrimSpace(fmt.Sprintf("SUCCEEDED: the server's reply was lost, but a %s has confirmed that this call was applied (%s). Do not make it again. %s", ruling.Basis, ruling.RunID, mark))
	// A host throws away a successful result that lacks the structure which the tool declares.
	if tool, unknown := rawjson.ParseObject(c.Definition); unknown != nil || tool.Get("outputSchema") != nil || c.wantsTask() {
		if ruling.Repeatable {
			return c.final(text)
		}
		return c.warning(text)
	}
	return answer{response: c.result(protocol.TextResult(text), text), tells: action.ToldOutcome}
}

func (c *call) alreadyDone(ruling *action.Ruling, result rawjson.Object, why string) answer {
	text := fmt.Sprintf("%s: an identical call was sent at %s and applied (%s), so this one was not run again.%s", action.CodeAlreadyDone, ruling.SentAt, ruling.RunID, why)
	if result != nil {
		text += " Its result then was: " + clip.Text(string(result.JSON()), 4000)
	}
	return c.warning(text)
}

// warning is an error for a write that was, or may have been, made.
func (c *call) warning(text string) answer {
	return answer{response: c.own(text + "\nA second write needs a person to confirm it. To ask for one, make the same call again."), tells: action.ToldNotToRepeat}
}

// final is Writ's own last word on a write, after which an identical call is a new one.
func (c *call) final(text string) answer {
	return answer{response: c.own(text), tells: action.ToldOutcome}
}

// own returns Writ's own word on a call, in a form that the host accepts for it.
func (c *call) own(text string) response {
	if c.EffectType != action.ToolCall {
		return response{raw: jsonrpc.Errorf(c.x.ID, codeGoverned, "%s", text).Response()}
	}
	return c.result(protocol.ErrorResult(text), text)
}

func (c *call) wantsTask() bool {
	return !protocol.IsStateless(c.host.Revision) && c.x.Params.Get("task") != nil
}

// result returns a result in the host's revision. A host that has asked for a task
// takes only a handle or an error, so it gets an error with the text and the result.
func (c *call) result(result rawjson.Object, text string) response {
	if c.wantsTask() {
		fault, _ := rawjson.ParseObject(jsonrpc.Errorf(nil, codeGoverned, "%s", text).Object())
		return response{raw: jsonrpc.Failure(c.x.ID, fault.With("data", result.JSON()).JSON())}
	}
	return response{raw: jsonrpc.Result(c.x.ID, c.host.complete(result).JSON())}
}
