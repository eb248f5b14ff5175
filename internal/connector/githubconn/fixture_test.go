package githubconn_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/githubconn"
	"writ.example/writ/internal/connector/githubconn/githubtest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

const (
	openPull   = "github.pull-request.create"
	mergePull  = "github.pull-request.merge"
	openIssue  = "github.issue.create"
	addComment = "github.comment.create"

	repo      = "/repos/" + githubtest.Repository
	pullArgs  = `{"title":"A fix","body":"Why","head":"fix/one","base":"main"}`
	issueArgs = `{"title":"A fault","body":"What"}`
)

// A fixture is a connector in front of the double, which has a branch fix/one.
type fixture struct {
	*testing.T
	*githubconn.Connector
	config githubconn.Config
	double *githubtest.Server
	// self is the connector's account, used by hand, and other is somebody else.
	self, other *Caller
	proposals   int

	mu        sync.Mutex
	requests  []string
	overrides map[string]http.HandlerFunc
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, double: githubtest.Start(t), overrides: map[string]http.HandlerFunc{}}
	f.self, f.other = f.double.SignIn("writ"), f.double.SignIn("maintainer")
	f.double.Push("fix/one", "one.txt")
	// It serves under a path, as GitHub Enterprise Server does.
	front := httptest.NewServer(http.StripPrefix("/api/v3", f))
	t.Cleanup(front.Close)
	f.config = githubconn.Config{URL: front.URL + "/api/v3", Token: f.self.Key, Repositories: []string{"acme/*"}}
	f.reload()
	return f
}

func (f *fixture) reload() {
	f.Helper()
	var err error
	f.Connector, err = githubconn.New("github", f.config, nil)
	Check(f, err)
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	line := r.Method + " " + r.URL.RequestURI()
	var handler http.Handler = f.double
	f.mu.Lock()
	f.requests = append(f.requests, line)
	for part, override := range f.overrides {
		if strings.Contains(line, part) {
			handler = override
			delete(f.overrides, part)
		}
	}
	f.mu.Unlock()
	handler.ServeHTTP(w, r)
}

// once gives the next request that holds part to handler.
func (f *fixture) once(part string, handler http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.overrides[part] = handler
}

// answer is a fixed reply. headers are names and values in turn.
func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for n := 0; n < len(headers); n += 2 {
			w.Header().Set(headers[n], headers[n+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// asked counts the connector's requests that hold part.
func (f *fixture) asked(part string) (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, line := range f.requests {
		if strings.Contains(line, part) {
			n++
		}
	}
	return n
}

func (f *fixture) draft(tool, args string) *action.Action {
	f.proposals++
	key, destination := fmt.Sprintf("write-%04d", f.proposals), "github://acme/shop/issues"
	if strings.Contains(tool, "pull") {
		destination = "github://acme/shop/pulls"
	}
	return &action.Action{
		RunID: action.RunID("default", key), Tenant: "default", Progress: action.Progress{CreatedAt: action.Now(), Attempt: action.Attempt{StartedAt: action.Now()}},
		Proposal: action.Proposal{Proposer: "agent", Envelope: action.Envelope{EffectType: "connector." + tool, Tool: tool, Destination: destination, Args: jsontext.Value(args), IdempotencyKey: key}},
	}
}

// assess plans and previews an action, as the gateway does.
func (f *fixture) assess(a *action.Action) (err error) {
	if a.Plan, err = f.Validate(f.Context(), a); err == nil {
		a.Preview, err = f.Preview(f.Context(), a)
	}
	return err
}

func (f *fixture) plan(tool, args string) *action.Action {
	f.Helper()
	a := f.draft(tool, args)
	Check(f, f.assess(a))
	return a
}

func (f *fixture) execute(a *action.Action) (err error) {
	a.Outcome.Result, err = f.Execute(f.Context(), a)
	return err
}

func (f *fixture) write(tool, args string) *action.Action {
	f.Helper()
	a := f.plan(tool, args)
	Check(f, f.execute(a))
	return a
}

func (f *fixture) undoOf(written *action.Action) *action.Action {
	f.Helper()
	undo, plan, err := f.Compensate(written, nil)
	Check(f, err)
	a, err := action.NewCompensation(written, undo)
	Check(f, err)
	a.Plan = plan
	return a
}

// verdict words a lookup's answer: the result, "absent", or "cannot tell: " and why.
func (f *fixture) verdict(a *action.Action) string {
	found, err := f.Lookup(f.Context(), a)
	switch {
	case errors.Is(err, action.ErrAbsent):
		return "absent"
	case err != nil:
		return "cannot tell: " + err.Error()
	}
	return string(found.Result)
}

// outcome words what an attempt's error shows.
func outcome(err error) string {
	failure, failed := errors.AsType[*connector.Failure](err)
	switch {
	case err == nil:
		return "applied"
	case !failed:
		return "unknown"
	case failure.Sent:
		return "refused " + string(failure.Cause.Code)
	}
	return "unsent " + string(failure.Cause.Code)
}

func resultOf(a *action.Action, path string) string { return Field(string(a.Outcome.Result), path) }

// postWith is a request to make an issue or comment with the body that Writ would send for a.
func postWith(a *action.Action) map[string]string {
	return map[string]string{"title": Field(string(a.Plan.Spec), "title"), "body": Field(string(a.Plan.Spec), "body")}
}
