package models

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// openAI is the Chat Completions API, which most other providers and local servers also speak.
type openAI struct{}

func (openAI) request(m *model, c *conversation, replyTokens int) (string, http.Header, object) {
	messages := []any{object{"role": "system", "content": c.instructions}, object{"role": "user", "content": c.prompt}}
	for n, t := range c.turns {
		native := t.author == m && !slices.ContainsFunc(t.calls, func(call *toolCall) bool {
			return call.id == "" || string(call.argsObject()) != call.args
		})
		var calls, results []any
		for k, call := range t.calls {
			id := call.id
			if !native {
				id = portableID(n, k)
			}
			calls = append(calls, object{"id": id, "type": "function", "function": object{"name": call.name, "arguments": string(call.argsObject())}})
			content := call.result
			if call.failed {
				content = "Error: " + content // this API has no flag for it
			}
			results = append(results, object{"role": "tool", "tool_call_id": id, "content": content})
		}
		var said any = object{"role": "assistant", "content": t.text, "tool_calls": calls}
		if native {
			said = t.native
		}
		messages = append(append(messages, said), results...)
	}
	var tools []any
	for _, tool := range c.tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.name, "description": tool.description, "parameters": tool.schema}})
	}
	limit := "max_tokens"
	if m.endpoint.completionLimit {
		limit = "max_completion_tokens"
	}
	header := http.Header{}
	if m.endpoint.key != "" {
		header.Set("Authorization", "Bearer "+m.endpoint.key)
	}
	return "/chat/completions", header, object{"model": m.ID, "messages": messages, "tools": tools, limit: replyTokens}
}

func (openAI) reply(body []byte) (*turn, error) {
	var completion struct {
		Choices []struct {
			Message      jsontext.Value `json:"message"`
			FinishReason string         `json:"finish_reason"`
		} `json:"choices"`
		Usage struct {
			Prompt     int `json:"prompt_tokens"`
			Completion int `json:"completion_tokens"`
		} `json:"usage"`
	}
	if err := json.Unmarshal(body, &completion); err != nil || len(completion.Choices) == 0 {
		return nil, cmp.Or(err, errors.New("no choices"))
	}
	choice := completion.Choices[0]
	var message struct {
		Content   string `json:"content"`
		Refusal   string `json:"refusal"`
		ToolCalls []struct {
			ID       string `json:"id"`
			Function struct {
				Name      string         `json:"name"`
				Arguments jsontext.Value `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	}
	if err := json.Unmarshal(choice.Message, &message); err != nil {
		return nil, err
	}
	t := &turn{text: cmp.Or(message.Content, message.Refusal), native: choice.Message, usage: usage{completion.Usage.Prompt, completion.Usage.Completion}}
	if message.Refusal != "" {
		t.unfinished = "refusal"
	} else if choice.FinishReason == "length" || choice.FinishReason == "content_filter" {
		t.unfinished = choice.FinishReason
	}
	for _, call := range message.ToolCalls {
		// The API puts the JSON in a string. Some local servers do not.
		args, err := jsontext.AppendUnquote(nil, call.Function.Arguments)
		if err != nil {
			args = call.Function.Arguments
		}
		t.calls = append(t.calls, &toolCall{id: call.ID, name: call.Function.Name, args: string(args)})
	}
	return t, nil
}
