package gateway_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// These tests are of reads that mislead.

const (
	allowAll      = "policy: {rules: [{name: all, when: 'true', effect: allow}]}\n"
	allowUndoable = "policy: {rules: [{name: undoable, when: undoable, effect: allow}]}\n"
	serviceToken  = "the-services-own-token"
	customer      = `path: "/customers/{args.customer}"`
)

// behind returns a gateway whose one operation has the given settings, in front of a service that answer stands for.
func behind(t *testing.T, rules, operation string, answer func(method string) (status int, body string)) *Gateway {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := answer(r.Method)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(service.Close)
	g := New(t, "")
	g.Stop()
	g.WriteConfig(fmt.Sprintf("%sconnectors: {orders: {kind: http, url: %q, headers: {Authorization: %s}, %s, operations: {create: {%s}}}}",
		rules, service.URL, serviceToken, strings.Join(quick, ", "), operation))
	g.Start()
	return g
}

func TestAKeyInAQueryThatIsIgnoredFindsNothing(t *testing.T) {
	t.Parallel()
	g := behind(t, allowAll, `method: POST, path: /orders, lookup: {path: /orders, query: {kye: "{runId}"}, hits: reply}`, func(method string) (int, string) {
		return map[string]int{"GET": 200, "POST": 422}[method], `[{"id":7}]`
	})
	g.Agent.Propose(Order("order-0001", 5)).Action(action.Failed)
}

func TestOnlyTheServicesOwn404ShowsARemoval(t *testing.T) {
	t.Parallel()
	var deletes atomic.Int32
	var gone atomic.Pointer[string]
	g := behind(t, allowAll, "method: DELETE, "+customer+", before: {"+customer+"}", func(method string) (int, string) {
		if method == "DELETE" {
			n := deletes.Add(1)
			gone.Store(new([]string{`{"message":"no acme"}`, `{"message":"none such"}`, "404 page not found"}[n-1]))
			return []int{200, 502, 502}[n-1], "{}"
		} else if body := gone.Load(); body != nil {
			return 404, *body
		}
		return 200, `{"id":1}`
	})
	for n, want := range []action.State{action.Succeeded, action.Succeeded, action.Escalated} {
		gone.Store(nil)
		if a := g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)).Action(want); n == 0 {
			g.AwaitTrial(a)
		}
	}
}

func TestAWriteIsNotUndoableByA404Alone(t *testing.T) {
	t.Parallel()
	for _, operation := range []string{"method: DELETE, undo: {method: POST, path: /customers, body: before}", "method: PUT, undo: {method: DELETE, " + customer + "}"} {
		g := behind(t, allowUndoable, operation+", "+customer+`, before: {path: "/mistyped/{args.customer}"}`, func(method string) (int, string) {
			return map[bool]int{true: 404, false: 200}[method == "GET"], "{}"
		})
		g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
	}
}

func TestAnUndoAsksIfTheRecordMayHaveBeenThere(t *testing.T) {
	t.Parallel()
	var reads atomic.Int32
	g := behind(t, allowAll, "method: POST, path: /customers, lookup: {"+customer+"}, undo: {method: DELETE, "+customer+"}", func(method string) (int, string) {
		if method == "GET" && reads.Add(1) == 1 {
			return 503, ""
		}
		return 200, `{"id":1}`
	})
	held := undo(g.Agent, g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)).Action(action.AwaitingApproval)
	Contains(t, held.Decision.Reason, "may have been there before")
}

func TestWhatAnApprovalIsFor(t *testing.T) {
	t.Parallel()
	const decoded = `, value: "string(base64.decode(reply.content))"`
	packed := func(text string) string {
		return fmt.Sprintf(`{"content":%q}`, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	for what, c := range map[string]struct {
		value, setting string
		status         int
		body           func(read int32) string
		want           action.State
	}{
		"a counter":                   {"", "", 200, func(n int32) string { return fmt.Sprintf(`{"views":%d}`, n) }, action.AwaitingApproval},
		"a counter beside a version":  {"", ", version: record.rev", 200, func(n int32) string { return fmt.Sprintf(`{"rev":1,"views":%d}`, n) }, action.Succeeded},
		"another version":             {"", ", version: record.rev", 200, func(n int32) string { return fmt.Sprintf(`{"rev":%d}`, n) }, action.AwaitingApproval},
		"a refusal in other words":    {"", "", 403, func(n int32) string { return fmt.Sprint("request ", n) }, action.Succeeded},
		"text that cannot be decoded": {decoded, "", 200, func(n int32) string { return packed(fmt.Sprint("caf\xe9", n)) }, action.AwaitingApproval},
		"text with a credential":      {decoded, "", 200, func(n int32) string { return packed(fmt.Sprint(serviceToken, n)) }, action.AwaitingApproval},
	} {
		var reads atomic.Int32
		g := behind(t, "", "method: PUT, "+customer+", before: {"+customer+c.value+"}"+c.setting, func(method string) (int, string) {
			if method == "GET" {
				return c.status, c.body(reads.Add(1))
			}
			return 200, "{}"
		})
		approved := g.Alice.Approve(g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval))
		Equal(t, "the state after "+what, approved.Text("action.state"), string(c.want))
		Lacks(t, approved.Body, serviceToken)
	}
}
