package httpconn_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/httpconn"
	"writ.example/writ/internal/recipe"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

const token = "s3cret/t0ken"

func serve(t *testing.T, op httpconn.OperationConfig, handler http.HandlerFunc) *httpconn.Connector {
	t.Helper()
	service := httptest.NewServer(handler)
	t.Cleanup(service.Close)
	hook := service.URL + "/hooks/private-path"
	c, err := httpconn.New("api", httpconn.Config{
		URL: hook, Headers: map[string]string{"Authorization": "Bearer " + token}, Operations: map[string]httpconn.OperationConfig{"op": op},
	}, map[string]string{"HOOK": hook, "PROJECT_KEY": "ACCOUNTING"})
	Check(t, err)
	return c
}

func plan(c *httpconn.Connector, args string) (a *action.Action, err error) {
	a = &action.Action{RunID: "run_1", Proposal: action.Proposal{Envelope: action.Envelope{Tool: "op", Args: []byte(args)}}}
	a.Plan, err = c.Validate(context.Background(), a)
	return a, err
}

func mustPlan(t *testing.T, c *httpconn.Connector, args string) *action.Action {
	t.Helper()
	a, err := plan(c, args)
	Check(t, err)
	return a
}

func describe(result []byte, err error) string {
	if failure, ok := errors.AsType[*connector.Failure](err); ok {
		return fmt.Sprint("failed, sent=", failure.Sent)
	} else if errors.Is(err, action.ErrAbsent) {
		return "absent"
	} else if err != nil {
		return "unknown"
	}
	return string(result)
}

func describeFinding(found action.Finding, err error) string {
	if err == nil && found.Proof == action.NoProof {
		return "unproven"
	}
	return describe(found.Result, err)
}

func TestWhatEachReplyProves(t *testing.T) {
	const failed, omitted = "failed, sent=true", `{"omitted":"the reply is past the limits on size or form"}`
	deep := strings.Repeat("[", 3000) + strings.Repeat("]", 3000)
	for _, c := range []struct {
		status                  int
		contentType, body       string
		write, lookup, whenGone string
	}{
		{201, "application/json", ` {"id": 9007199254740993} `, `{"id":9007199254740993}`, `{"id":9007199254740993}`, "absent"},
		{204, "", "", "{}", "{}", "unknown"},
		{200, "application/json", "{\"name\":\"M\xfcller\"}", "{\"name\":\"M\uFFFDller\"}", "{\"name\":\"M\uFFFDller\"}", "unknown"},
		{200, "application/json", deep, omitted, "unknown", "unknown"},
		{202, "", "", "unknown", "unknown", "unknown"},
		{200, "text/plain", "ok", `{"text":"ok"}`, `{"text":"ok"}`, "unknown"},
		{200, "application/json", `{"id":`, "unknown", "unknown", "unknown"},
		{200, "text/html", "<p>Sign in", "unknown", "unknown", "unknown"},
		{303, "", "", "unknown", "unknown", "unknown"},
		{307, "", "", failed, "unknown", "unknown"},
		{400, "", "upstream request timed out", "unknown", "unknown", "unknown"},
		{400, "", "timeout must be a number", failed, "unknown", "unknown"},
		{401, "", "", failed, "unknown", "unknown"},
		{404, "", "", failed, "absent", "{}"},
		{410, "", "", failed, "unknown", "{}"},
		{429, "", "", "unknown", "unknown", "unknown"},
		{502, "", "", "unknown", "unknown", "unknown"},
	} {
		for gone, lookup := range map[bool]string{false: c.lookup, true: c.whenGone} {
			var requests atomic.Int32
			api := serve(t, httpconn.OperationConfig{Method: "POST", Path: "/x", Lookup: &recipe.Lookup{Step: recipe.Step{Path: "/x/{runId}"}, Gone: gone}},
				func(w http.ResponseWriter, r *http.Request) {
					if r.Method == "GET" && requests.Load() == 0 {
						fmt.Fprint(w, `{"id":9007199254740993}`)
						return
					}
					requests.Add(1)
					w.Header().Set("Location", "/elsewhere")
					w.Header().Set("Content-Type", c.contentType)
					w.WriteHeader(c.status)
					fmt.Fprint(w, c.body)
				})
			a := mustPlan(t, api, "{}")
			a.Preview.CanLookUp = true
			Equal(t, fmt.Sprint("a write answered ", c.status, c.body), describe(api.Execute(t.Context(), a)), c.write)
			Equal(t, fmt.Sprint("a lookup answered ", c.status, c.body), describeFinding(api.Lookup(t.Context(), a)), lookup)
			Equal(t, "requests", requests.Load(), 2)
		}
	}
}

func TestNoMethodIsReplayedOnAReusedConnection(t *testing.T) {
	for _, c := range []struct{ method, args, body string }{
		{"POST", `{"id":1}`, `{"id":1}`}, {"PUT", `{"id":1}`, `{"id":1}`}, {"PATCH", `{"id":1}`, `{"id":1}`},
		{"DELETE", `{"id":1}`, ""}, {"DELETE", `{"id":1,"force":true}`, `{"id":1,"force":true}`},
	} {
		seen := make(chan string, 8)
		api := serve(t, httpconn.OperationConfig{Method: c.method, Path: "/x/{args.id}"}, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if seen <- fmt.Sprint(r.RemoteAddr, r.TransferEncoding, string(body)); len(seen) > 1 {
				panic(http.ErrAbortHandler)
			}
		})
		a := mustPlan(t, api, c.args)
		Equal(t, "the first "+c.method, describe(api.Execute(t.Context(), a)), "{}")
		Equal(t, "the second "+c.method, describe(api.Execute(t.Context(), a)), "unknown")
		Equal(t, "requests", len(seen), 2)
		first := <-seen
		Equal(t, "the second's connection and body", <-seen, first)
		Equal(t, "the body of "+first, strings.HasSuffix(first, "[]"+c.body), true)
	}
}

func TestNothingIsSentPastTheDeadline(t *testing.T) {
	api := serve(t, httpconn.OperationConfig{Method: "POST", Path: "/x"}, func(http.ResponseWriter, *http.Request) { t.Error("sent") })
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	Equal(t, "the outcome", describe(api.Execute(ctx, mustPlan(t, api, "{}"))), "failed, sent=false")
}

func TestAnyValueStaysOneSegmentOrParameter(t *testing.T) {
	asked := make(chan *url.URL, 1)
	api := serve(t, httpconn.OperationConfig{Method: "POST", Path: "/a/{args.v.0}/b?q={args.v.0}&fixed=1"}, func(_ http.ResponseWriter, r *http.Request) { asked <- r.URL })
	Property(t, func(r *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune("./?#%&=+;\\ \r\n\x00{}2eFé")), 0, 8, -1).Draw(r, "value")
		args, _ := json.Marshal(map[string]any{"v": []string{value}})
		a, err := plan(api, string(args))
		if refused := value == "" || value == "." || value == ".."; refused != (err != nil) {
			r.Fatalf("error: %v", err)
		} else if refused {
			return
		}
		if _, err := api.Execute(t.Context(), a); err != nil {
			r.Fatal(err)
		}
		u := <-asked
		segments := strings.Split(u.EscapedPath(), "/")
		if segment, _ := url.PathUnescape(segments[4]); len(segments) != 6 || segment != value || len(u.Query()) != 2 || u.Query().Get("q") != value {
			r.Fatalf("the service was asked for %s", u)
		}
	})
}

func TestArgumentsAreCheckedBeforeAnyoneIsAsked(t *testing.T) {
	api := serve(t, httpconn.OperationConfig{
		Method: "POST", Path: "/x", Undo: &httpconn.UndoConfig{Method: "PATCH", Path: "/{args.shop}/{result.id}", Body: httpconn.Body{Fixed: []byte(`{"state":"void"}`)}},
		Schema: map[string]any{"required": []string{"email"}, "properties": map[string]any{"email": map[string]any{"format": "email"}}},
	}, nil)
	for args, want := range map[string]string{`{}`: "args.email: is required", `{"email":"no"}`: "args.email: ", `{"email":"a@b.example"}`: "args.shop: is required"} {
		_, err := plan(api, args)
		Fails(t, err, want)
	}

	a := mustPlan(t, api, `{"email":"a@b.example","shop":"s"}`)
	a.Outcome.Result = []byte(`{"number":7}`)
	_, _, err := api.Compensate(a, nil)
	Fails(t, err, "result.id: is required")
	a.Outcome.Result = []byte(`{"id":7}`)
	_, a.Plan, err = api.Compensate(a, connector.NoPatch)
	Check(t, err)
	preview, err := api.Preview(t.Context(), a)
	Check(t, err)
	Contains(t, preview.Summary, "PATCH http://127.0.0.1:", `/$HOOK/s/7 {"state":"void"}`)
}

func TestCredentialsThatComeBackAreRemoved(t *testing.T) {
	for _, status := range []int{200, 401, 500} {
		api := serve(t, httpconn.OperationConfig{Method: "POST", Path: "/x"}, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"id":"ACCOUNTING-1","path":%q,"echo":%q,"escaped":"%s"}`, r.URL.Path, r.Header.Get("Authorization"), strings.ReplaceAll(token, "/", `\/`))
		})
		result, err := api.Execute(t.Context(), mustPlan(t, api, "{}"))
		Contains(t, fmt.Sprint(string(result), err), `{"id":"ACCOUNTING-1","path":"/[REDACTED:credential]/x","echo":"[REDACTED:credential]","escaped":"[REDACTED:credential]"}`)
	}
}

func TestNewCredentialsNeverGoToTheOldHost(t *testing.T) {
	op := httpconn.OperationConfig{Method: "POST", Path: "/x", Lookup: &recipe.Lookup{Step: recipe.Step{Path: "/x/{runId}"}}}
	a := mustPlan(t, serve(t, op, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the old host got %s", r.Header) }), "{}")
	moved, err := httpconn.New("api", httpconn.Config{
		URL: ClosedURL(t), Headers: map[string]string{"Authorization": "Bearer another-vendors-token"}, Operations: map[string]httpconn.OperationConfig{"op": op},
	}, nil)
	Check(t, err)
	Equal(t, "the write", describe(moved.Execute(t.Context(), a)), "failed, sent=false")
	Equal(t, "the lookup", describeFinding(moved.Lookup(t.Context(), a)), "unknown")
}
