package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/sendonce"
)

// A format is one provider API. The providers' SDKs are not used: the server would
// carry their size and start-up cost in every mode, for one request each.
type format interface {
	request(m *model, c *conversation, replyTokens int) (path string, header http.Header, body object)
	reply(body []byte) (*turn, error)
}

type object = map[string]any

// A conversation is kept in no provider's format, so that another model can take it over.
type conversation struct {
	instructions, prompt string
	tools                []toolDefinition
	turns                []*turn
}

type toolDefinition struct {
	name, description string
	schema            map[string]jsontext.Value
}

// A turn is one reply of a model, with the results of the calls that it asked for.
type turn struct {
	text  string
	calls []*toolCall
	usage usage
	// unfinished says why the provider ended the reply early, if it did.
	unfinished string
	// native goes back to author unchanged, since it may hold signed reasoning.
	native jsontext.Value
	author *model
}

type toolCall struct {
	id, name, args string
	result         string
	failed         bool
}

type usage struct {
	Input  int `json:"inputTokens"`
	Output int `json:"outputTokens"`
}

// portableID names a call for a model that did not make it, and may refuse the form of its id.
func portableID(turn, call int) string { return fmt.Sprintf("c%04d%04d", turn, call) }

// argsObject returns a call's arguments, or none if the model sent something else.
func (c *toolCall) argsObject() jsontext.Value {
	if args := jsontext.Value(c.args); args.Kind() == '{' && args.IsValid() {
		return args
	}
	return jsontext.Value("{}")
}

// A refusal is a provider's answer other than 200.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.status, r.message) }

var transport = sync.OnceValue(sendonce.NewTransport)

// ask makes one request. It follows no redirect, so the key goes nowhere else.
func (c *catalogue) ask(ctx context.Context, m *model, talk *conversation, replyTokens int) (*turn, error) {
	if m.endpoint.fault != nil {
		return nil, m.endpoint.fault
	}
	path, header, request := m.endpoint.format.request(m, talk, replyTokens)
	header.Set("Content-Type", "application/json")
	body, err := json.Marshal(request, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	response, err := sendonce.Do(ctx, transport(), http.MethodPost, m.endpoint.url+path, header, body)
	if err != nil {
		return nil, c.secrets.ScrubError(err)
	}
	defer response.Body.Close()
	raw, err := sendonce.ReadReply(response, rawjson.MaxBytes)
	if err != nil {
		return nil, c.secrets.ScrubError(err)
	}
	raw = c.secrets.ScrubJSON(raw)
	if response.StatusCode != http.StatusOK {
		return nil, refusalOf(response, raw)
	}
	t, err := m.endpoint.format.reply(raw)
	if err != nil {
		return nil, fmt.Errorf("the reply is not in this API's format: %s", clip(string(raw), 200))
	}
	if t.text == "" && len(t.calls) == 0 && t.unfinished == "" {
		return nil, errors.New("the reply is empty")
	}
	// An endpoint that counts nothing must not escape the limit.
	if t.usage.Input <= 0 || t.usage.Output <= 0 {
		t.usage = usage{Input: tokensIn(len(body)), Output: tokensIn(len(t.native))}
	}
	t.author = m
	return t, nil
}

func refusalOf(response *http.Response, body []byte) *refusal {
	var fault struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &fault) // any other body is quoted as it is
	r := &refusal{status: response.StatusCode, message: clip(cmp.Or(fault.Error.Message, string(body)), 300), retryAfter: time.Second}
	if r.status == http.StatusUnauthorized {
		r.message = "the key was refused" // providers quote part of it
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		r.retryAfter = time.Duration(seconds) * time.Second
	}
	return r
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… [%d more bytes]", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}
