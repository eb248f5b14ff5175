package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

const (
	maxCallsPerStep = 32
	maxResultBytes  = 64 << 10
)

// A callRecord tells the host of one call that the model asked for.
type callRecord struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	IsError   bool   `json:"isError"`
	Result    string `json:"result"`
}

// makeCall makes a turn's nth call, and keeps its result for the model and the host.
func (r *run) makeCall(ctx context.Context, t *turn, n int) {
	call := t.calls[n]
	if n >= maxCallsPerStep {
		call.result, call.failed = fmt.Sprintf("Not called: the limit is %d calls in one reply.", maxCallsPerStep), true
		return
	}
	text, isError := r.resultOf(ctx, t, call)
	call.result, call.failed = clip(r.catalogue.secrets.Scrub(cmp.Or(text, "(no output)")), maxResultBytes), isError
	r.report.ToolCalls = append(r.report.ToolCalls, callRecord{clip(call.name, 100), clip(call.args, 300), isError, clip(call.result, 600)})
}

func (r *run) resultOf(ctx context.Context, t *turn, call *toolCall) (text string, isError bool) {
	if !slices.ContainsFunc(r.tools, func(tool *mcp.Tool) bool { return tool.Name == call.name }) {
		return fmt.Sprintf("There is no tool %q.", call.name), true
	}
	args := jsontext.Value(cmp.Or(strings.TrimSpace(call.args), "{}"))
	if err := rawjson.Check(args); err != nil {
		return "The arguments are not valid: " + err.Error(), true
	}
	if args.Kind() != '{' {
		return "The arguments must be a JSON object.", true
	}
	if earlier := r.madeBeforeFailover(t, call); earlier != nil {
		return "This call was already made, and was not repeated; ask again only if you mean it to be made twice. Its result was:\n" + earlier.result, earlier.failed
	}
	r.progress.say(fmt.Sprintf("Step %d: calling %s", r.report.Steps, call.name))
	result, err := r.call(ctx, call.name, args)
	if err != nil && ctx.Err() != nil {
		return "The run ended during this call, which may still have taken effect. The gateway has its outcome.", true
	}
	if err != nil {
		return err.Error(), true
	}
	var parts []string
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			parts = append(parts, part.Text)
		} else {
			parts = append(parts, "(content that is not text was left out)")
		}
	}
	return strings.Join(parts, "\n"), result.IsError
}

// madeBeforeFailover finds the same call in the history, if it was last another model that asked for it.
// One that takes over may start from the top, step by step. Once it has been told, a repeat is deliberate.
func (r *run) madeBeforeFailover(t *turn, call *toolCall) *toolCall {
	if len(r.talk.turns) == 0 || r.talk.turns[0].author == t.author {
		return nil
	}
	digest := call.digest()
	for _, earlier := range slices.Backward(r.talk.turns) {
		for _, made := range slices.Backward(earlier.calls) {
			if made.name != call.name || made.digest() != digest {
				continue
			}
			if earlier.author == t.author {
				return nil
			}
			return made
		}
	}
	return nil
}

func (c *toolCall) digest() string {
	digest, err := receipt.Digest(c.argsObject())
	if err != nil {
		return c.args
	}
	return digest
}
