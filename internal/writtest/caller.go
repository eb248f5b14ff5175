package writtest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/receipt"
)

// A Caller makes plain HTTP requests, so that tests see the bytes that any client would.
type Caller struct {
	T   testing.TB
	Key string
	URL func() string
}

// A Response is a gateway's answer.
type Response struct {
	Status int
	Header http.Header
	Body   string
	t      testing.TB
}

// Envelope returns a proposal to create an order.
func Envelope(key, args string) string {
	return fmt.Sprintf(`{"source":"test","package":"p","model":"m","tool":"create","destination":"api://orders",`+
		`"effectType":"connector.http.call","args":%s,"idempotencyKey":%q}`, args, key)
}

// Order returns a proposal to create an order for an amount.
func Order(key string, amount int) string {
	return Envelope(key, fmt.Sprintf(`{"customer":"acme","amount":%d}`, amount))
}

// Try makes a request. body is a string of JSON, or a value to encode. headers are names and values in turn.
func (c *Caller) Try(method, path string, body any, headers ...string) (*Response, error) {
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		text = string(encoded)
	}
	request, err := http.NewRequest(method, c.URL()+path, strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	request.Header.Set("Content-Type", "application/json")
	for n := 0; n < len(headers); n += 2 {
		request.Header.Set(headers[n], headers[n+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return &Response{Status: response.StatusCode, Header: response.Header, Body: string(answer), t: c.T}, err
}

// Do is Try that must get an answer.
func (c *Caller) Do(method, path string, body any, headers ...string) *Response {
	c.T.Helper()
	response, err := c.Try(method, path, body, headers...)
	Check(c.T, err)
	return response
}

// Propose waits until the action settles or needs a person.
func (c *Caller) Propose(envelope string) *Response {
	c.T.Helper()
	return c.Do("POST", "/v1/actions?wait=30s", envelope)
}

// Post posts to a route under an action, and waits as Propose does.
func (c *Caller) Post(a *wire.Action, route string, body any, headers ...string) *Response {
	c.T.Helper()
	return c.Do("POST", "/v1/actions/"+a.RunID+"/"+route+"?wait=30s", body, headers...)
}

// Approve approves an action as it was last read.
func (c *Caller) Approve(a *wire.Action) *Response {
	c.T.Helper()
	return c.Post(a, "approve", a.Binding())
}

// Get reads an action without waiting.
func (c *Caller) Get(runID string) *Response {
	c.T.Helper()
	return c.Do("GET", "/v1/actions/"+runID, nil)
}

// Reach waits until an action is in a state.
func (c *Caller) Reach(runID string, state action.State) *wire.Action {
	c.T.Helper()
	Eventually(c.T, runID+" is "+string(state), func() bool { return c.Get(runID).Text("action.state") == string(state) })
	return c.Get(runID).Action(state)
}

// Receipt fetches an action's receipt and the public keys, and verifies the one with the other.
func (c *Caller) Receipt(runID string) *receipt.Receipt {
	c.T.Helper()
	keys, err := receipt.ParseKeys([]byte(c.Do("GET", "/.well-known/jwks.json", nil).Body))
	Check(c.T, err)
	var evidence receipt.Evidence
	c.Do("GET", "/v1/actions/"+runID+"/evidence", nil).Want(http.StatusOK).Decode(&evidence)
	verified, err := evidence.Verify(keys)
	Check(c.T, err)
	return verified
}

// Want checks the status.
func (r *Response) Want(status int) *Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("got HTTP %d, want %d: %.2000s", r.Status, status, r.Body)
	}
	return r
}

// Refused checks the status, the code, and parts of the message.
func (r *Response) Refused(status int, code string, parts ...string) *Response {
	r.t.Helper()
	Equal(r.t, "the code of "+clip.Text(r.Body, 500), r.Want(status).Text("error.code"), code)
	Contains(r.t, r.Text("error.message"), parts...)
	return r
}

// Decode stores the body in v.
func (r *Response) Decode(v any) {
	r.t.Helper()
	Check(r.t, json.Unmarshal([]byte(r.Body), v))
}

// Action returns the body's action, which must be in the given state.
func (r *Response) Action(state action.State) *wire.Action {
	r.t.Helper()
	var reply wire.Reply
	if r.Decode(&reply); reply.Action == nil || reply.Action.State != state {
		r.t.Fatalf("want an action that is %s, got HTTP %d: %.2000s", state, r.Status, r.Body)
	}
	return reply.Action
}

// Text is [Field] of the body.
func (r *Response) Text(path string) string { return Field(r.Body, path) }
