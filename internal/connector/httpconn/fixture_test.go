package httpconn_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

// markerOfTests is the contract's formula for the tenant and key of every action here.
var markerOfTests = fmt.Sprintf("%x", sha256.Sum256([]byte("local\x00key-0001")))

// A fixture is the connector of a writ.yaml, used as the gateway uses it.
type fixture struct {
	connector.Connector
	t         *testing.T
	operation action.Operation
}

// load returns the first operation of a writ.yaml.
func load(t *testing.T, text string) *fixture {
	t.Helper()
	c, err := config.Parse("writ.yaml", []byte(text), kinds.All)
	Check(t, err)
	f := &fixture{t: t, operation: c.Connectors.Operations()[0]}
	f.Connector, err = c.Connectors.At("local", f.operation.Destination)
	Check(t, err)
	return f
}

func (f *fixture) tryPlan(args string) (a *action.Action, err error) {
	a = &action.Action{RunID: "run_1", Tenant: "local", Proposal: action.Proposal{Envelope: action.Envelope{
		Tool: f.operation.Tool, EffectType: f.operation.EffectType, IdempotencyKey: "key-0001", Args: []byte(args),
	}}}
	a.Plan, err = f.Validate(f.t.Context(), a)
	return a, err
}

func (f *fixture) plan(args string) *action.Action {
	f.t.Helper()
	a, err := f.tryPlan(args)
	Check(f.t, err)
	a.Preview = f.preview(a)
	return a
}

func (f *fixture) write(args string) *action.Action {
	f.t.Helper()
	a := f.plan(args)
	result, err := f.Execute(f.t.Context(), a)
	Check(f.t, err)
	f.settle(a, action.Outcome{Basis: receipt.BasisReply, Result: result})
	return a
}

func (f *fixture) settle(a *action.Action, outcome action.Outcome) {
	a.Outcome = outcome
	a.Outcome.Left, _ = f.Connector.(connector.Rereader).Left(f.t.Context(), a)
}

// undo plans an undo, with the proposed patch if patch is "".
func (f *fixture) undo(forward *action.Action, patch string) *action.Action {
	f.t.Helper()
	proposed, _, err := f.Compensate(forward, nil)
	Check(f.t, err)
	if patch == "" {
		patch = string(proposed.Patch)
	}
	undo, plan, err := f.Compensate(forward, []byte(patch))
	Check(f.t, err)
	a, err := action.NewCompensation(forward, undo)
	Check(f.t, err)
	a.Plan = plan
	return a
}

func (f *fixture) preview(a *action.Action) action.Preview {
	f.t.Helper()
	preview, err := f.Preview(f.t.Context(), a)
	Check(f.t, err)
	return preview
}

// A reply is what a [script] answers. Without a status that is 200.
type reply struct {
	status          int
	body, link, tag string
}

// A script is a service that gives one reply to reads and another to writes, and keeps the last of each.
type script struct {
	url string

	mu                  sync.Mutex
	toRead, toWrite     reply
	lastRead, lastWrite string
}

func newScript(t *testing.T) *script {
	s := &script{}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		answer, last := s.toWrite, &s.lastWrite
		if r.Method == "GET" {
			answer, last = s.toRead, &s.lastRead
		}
		*last = strings.TrimSpace(fmt.Sprint(r.Method, " ", r.RequestURI, " ", string(body)))
		if tag := r.Header.Get("If-Match"); tag != "" {
			*last += " if " + tag
		}
		w.Header().Set("Link", answer.link)
		w.Header().Set("ETag", answer.tag)
		w.WriteHeader(max(answer.status, 200))
		fmt.Fprint(w, answer.body)
	}))
	t.Cleanup(service.Close)
	s.url = service.URL
	return s
}

func (s *script) answer(read, write reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toRead, s.toWrite, s.lastRead, s.lastWrite = read, write, "", ""
}

func (s *script) last() (read, write string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastRead, s.lastWrite
}

// with returns an operation that posts to /things, and has the given lines too.
func (s *script) with(t *testing.T, lines ...string) *fixture {
	t.Helper()
	return s.operation(t, "POST", "/things", lines...)
}

func (s *script) operation(t *testing.T, method, path string, lines ...string) *fixture {
	t.Helper()
	return load(t, fmt.Sprintf("connectors:\n  api:\n    kind: http\n    url: %s\n    operations:\n      op:\n        ", s.url)+
		strings.Join(append([]string{"method: " + method, "path: " + path}, lines...), "\n        "))
}
