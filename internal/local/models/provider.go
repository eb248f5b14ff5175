package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/sendonce"
)

// A format is one provider API. The providers' SDKs are not used: for one request each,
// they would triple the server's size, and add minutes to every build.
type format interface {
	// request is given a conversation in which every turn is m's own.
	request(m *model, c *conversation, replyTokens int) (path string, header http.Header, body object)
	reply(body []byte) (*turn, error)
	// instead returns the format in which to ask the same model again after a refusal, or nil. None leads back to an earlier one.
	instead(*refusal) format
}

type object = map[string]any

func encode(body object) ([]byte, error) {
	return json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// A refusal is a provider's answer other than 200.
type refusal struct {
	status     int
	code       string
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.status, r.message) }

const codeNoSuchModel = "model_not_found"

// deniesModel reports whether the provider says that it has no such model, at least for this key.
func (r *refusal) deniesModel() bool {
	return r.status == http.StatusNotFound || r.code == codeNoSuchModel || r.code == "model_decommissioned"
}

// exchange makes one request. It follows no redirect, so the key goes nowhere else.
func (c *catalogue) exchange(ctx context.Context, method, url string, header http.Header, body []byte) ([]byte, error) {
	header.Set("Content-Type", "application/json")
	response, err := sendonce.Do(ctx, sendonce.Transport, method, url, header, body)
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
	return raw, nil
}

func (c *catalogue) ask(ctx context.Context, m *model, talk *conversation, replyTokens int) (*turn, error) {
	if m.endpoint.fault != nil {
		return nil, m.endpoint.fault
	}
	talk, err := talk.seenBy(m)
	if err != nil {
		return nil, err
	}
	path, header, request := m.format.request(m, talk, replyTokens)
	body, err := encode(request)
	if err != nil {
		return nil, err
	}
	raw, err := c.exchange(ctx, http.MethodPost, m.endpoint.url+path, header, body)
	if err != nil {
		return nil, err
	}
	t, err := m.format.reply(raw)
	if err != nil {
		return nil, fmt.Errorf("the reply is not a finished one in this API's format: %s", clip(string(raw), 200))
	}
	if t.unguarded && m.assumed && usualTokens(len(body)) > defaultOllamaContext {
		return nil, errOllamaHidden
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
	reply, _ := rawjson.ParseObject(body) // any other body is quoted as it is
	fault := reply.Object("error")
	message := cmp.Or(fault.Text("message"), reply.Text("error"), string(body))
	r := &refusal{status: response.StatusCode, code: fault.Text("code"), message: clip(message, 300), retryAfter: time.Second}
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
