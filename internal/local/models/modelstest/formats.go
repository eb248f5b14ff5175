package modelstest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var lenient = json.MatchCaseInsensitiveNames(true) // which also ignores underscores

func readOpenAI(header http.Header, raw []byte) (Request, error) {
	type function struct{ Name string }
	var body struct {
		Model                          string
		MaxTokens, MaxCompletionTokens int
		Tools                          []struct{ Function function }
		Messages                       []struct {
			Role, Content, ToolCallID string
			ToolCalls                 []struct {
				ID       string
				Function function
			}
		}
	}
	if err := json.Unmarshal(raw, &body, lenient); err != nil {
		return Request{}, err
	}
	r := Request{API: OpenAI, Model: body.Model, Key: strings.TrimPrefix(header.Get("Authorization"), "Bearer "), MaxTokens: cmp.Or(body.MaxTokens, body.MaxCompletionTokens)}
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	open := pending{}
	for _, message := range body.Messages {
		if message.Role == "tool" {
			tool, err := open.answer(message.ToolCallID)
			if err != nil {
				return r, err
			}
			text, isError := strings.CutPrefix(message.Content, "Error: ")
			r.Results = append(r.Results, Result{tool, text, isError})
			continue
		}
		if err := open.settled(); err != nil {
			return r, err
		}
		if message.Role == "user" {
			r.Prompt = message.Content
		}
		for _, call := range message.ToolCalls {
			open[call.ID] = call.Function.Name
		}
	}
	return r, open.settled()
}

func writeOpenAI(reply Reply, n int) object {
	message, reason := object{"role": "assistant", "content": reply.Text, "reasoning_content": fmt.Sprint("thought-", n)}, "stop"
	var calls []object
	for k, call := range reply.Calls {
		// Some providers' ids are of a form that Anthropic refuses.
		calls = append(calls, object{"id": fmt.Sprintf("call.%d:%d", n, k), "type": "function", "function": object{"name": call.Tool, "arguments": call.Args}})
		message["tool_calls"], reason = calls, "tool_calls"
	}
	if reply.Truncated {
		reason = "length"
	}
	answer := object{"id": fmt.Sprint("chatcmpl-", n), "object": "chat.completion", "choices": []object{{"index": 0, "message": message, "finish_reason": reason}}}
	if reply.Tokens > 0 {
		answer["usage"] = object{"prompt_tokens": reply.Tokens, "completion_tokens": reply.Tokens, "total_tokens": 2 * reply.Tokens}
	}
	return answer
}

var anthropicID = regexp.MustCompile(`^[\w-]+$`)

func readAnthropic(header http.Header, raw []byte) (Request, error) {
	var body struct {
		Model     string
		MaxTokens int
		Tools     []struct{ Name string }
		Messages  []struct{ Content jsontext.Value }
	}
	if err := json.Unmarshal(raw, &body, lenient); err != nil {
		return Request{}, err
	}
	r := Request{API: Anthropic, Model: body.Model, Key: header.Get("X-Api-Key"), MaxTokens: body.MaxTokens}
	if header.Get("Anthropic-Version") == "" || body.MaxTokens < 1 {
		return r, errors.New("anthropic-version and max_tokens are required")
	}
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	open := pending{}
	for _, message := range body.Messages {
		if json.Unmarshal(message.Content, &r.Prompt) == nil {
			continue
		}
		var blocks []struct {
			Type, Text, ID, Name, ToolUseID, Content string
			IsError                                  bool
		}
		if err := json.Unmarshal(message.Content, &blocks, lenient); err != nil {
			return r, err
		}
		for _, block := range blocks {
			switch {
			case block.Type == "text" && block.Text == "", block.Type == "tool_use" && !anthropicID.MatchString(block.ID):
				return r, fmt.Errorf("the block %+v is not valid", block)
			case block.Type == "tool_use":
				open[block.ID] = block.Name
			case block.Type == "tool_result":
				tool, err := open.answer(block.ToolUseID)
				if err != nil {
					return r, err
				}
				r.Results = append(r.Results, Result{tool, block.Content, block.IsError})
			}
		}
	}
	return r, open.settled()
}

func writeAnthropic(reply Reply, n int) object {
	blocks, reason := []object{{"type": "thinking", "thinking": fmt.Sprint("thought-", n), "signature": "signed"}}, "end_turn"
	if reply.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": reply.Text})
	}
	for k, call := range reply.Calls {
		blocks = append(blocks, object{"type": "tool_use", "id": fmt.Sprintf("toolu_%d_%d", n, k), "name": call.Tool, "input": jsontext.Value(call.Args)})
		reason = "tool_use"
	}
	if reply.Truncated {
		reason = "max_tokens"
	}
	answer := object{"type": "message", "role": "assistant", "content": blocks, "stop_reason": reason}
	if reply.Tokens > 0 {
		answer["usage"] = object{"input_tokens": reply.Tokens, "output_tokens": reply.Tokens}
	}
	return answer
}
