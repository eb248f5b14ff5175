package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/gateway/limit"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/mcpserver"
	"writ.example/writ/internal/x/rawjson"
)

const (
	// maxFrameBytes bounds a request without its tools' arguments. The SDK decodes all of that, at up to frameCost times its size.
	maxFrameBytes = 1 << 20
	frameCost     = 40
)

// serveMessage answers a faulty message in JSON-RPC's terms, and keeps the SDK from rounding a large id.
func serveMessage(sdk http.Handler, w http.ResponseWriter, r *http.Request, body []byte) {
	aside := setAside{}
	var id jsontext.Value
	if batch, isBatch := jsonrpc.SplitBatch(body); isBatch {
		for n, raw := range batch {
			message, refusal := jsonrpc.Parse(raw)
			if refusal != nil {
				writeRaw(w, http.StatusBadRequest, refusal.Response())
				return
			}
			batch[n] = aside.take(message).Raw
		}
		body = rawjson.Array(batch...)
	} else {
		message, refusal := jsonrpc.Parse(body)
		if refusal != nil {
			writeRaw(w, http.StatusBadRequest, refusal.Response())
			return
		}
		if message, id = aside.take(message), message.ID; isLarge(id) {
			message = message.With("id", []byte("0"))
		}
		body = message.Raw
	}
	if len(body) > maxFrameBytes {
		refusal := jsonrpc.Errorf(id, jsonrpc.CodeInvalidRequest, "apart from tools' arguments, the request is over the limit of %d MiB", maxFrameBytes>>20)
		writeRaw(w, http.StatusRequestEntityTooLarge, refusal.Response())
		return
	}
	if refusal, ok := errors.AsType[*action.Error](limit.Claim(r.Context(), "frame", int64(len(body))*frameCost)); ok {
		turnAway(w, refusal, body)
		return
	}

	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if len(aside) == 0 && !isLarge(id) {
		sdk.ServeHTTP(w, r)
		return
	}
	var results mcpserver.Results
	held := recorder{header: w.Header()}
	sdk.ServeHTTP(&held, r.WithContext(results.Context(context.WithValue(r.Context(), setAsideKey{}, aside))))
	mend := func(response []byte) []byte {
		fields, _ := rawjson.ParseObject(response) // the SDK has just written it
		if isLarge(id) {
			fields = fields.With("id", id)
		}
		return fields.With("result", results.Restore(fields.Get("result"))).JSON()
	}
	reply := held.body.Bytes()
	if batch, isBatch := jsonrpc.SplitBatch(reply); isBatch {
		for n, response := range batch {
			batch[n] = mend(response)
		}
		writeRaw(w, held.status, rawjson.Array(batch...))
	} else if jsontext.Value(reply).Kind() == '{' {
		writeRaw(w, held.status, mend(reply))
	} else {
		w.WriteHeader(cmp.Or(held.status, http.StatusOK))
		_, _ = w.Write(reply) // the caller may have gone
	}
}

func isLarge(id jsontext.Value) bool { return id.Kind() == '0' && len(id) > 15 }

// setAside holds the arguments of a request's tool calls, which the SDK would scan and copy many times.
// It sees a number in their place, and they travel in the context.
type setAside map[string]jsontext.Value

type setAsideKey struct{}

func (s setAside) take(message *jsonrpc.Message) *jsonrpc.Message {
	arguments := message.Params.Get("arguments")
	if message.Method != "tools/call" || arguments == nil {
		return message
	}
	number := strconv.Itoa(len(s))
	s[number] = arguments
	return message.WithParam("arguments", jsontext.Value(number))
}

// restoreArguments gives each tool call what was set aside for it.
func restoreArguments(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
			aside, _ := ctx.Value(setAsideKey{}).(setAside)
			call.Params.Arguments = []byte(aside[string(call.Params.Arguments)])
		}
		return next(ctx, method, request)
	}
}
