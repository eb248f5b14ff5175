package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestWrapReportsAnOutcomeUntilTheGatewayHasRoom(t *testing.T) {
	t.Parallel()
	g := New(t, allowAll)
	proxy := ProxyTo(t, g.URL)
	var reports atomic.Int64
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// That is more refusals than the client's own tries get past.
		if !strings.HasSuffix(r.URL.Path, "/report") || reports.Add(1) > 3 {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprintf(w, `{"error":{"code":%q,"message":"later"}}`, action.CodeTooManyInFlight)
	}))
	t.Cleanup(front.Close)

	wrap := startWrap(t, wrapCommand([]string{"WRIT_URL=" + front.URL, "WRIT_API_KEY=" + g.Agent.Key}, mcptest.NewServer(t)))
	Contains(t, wrap.Greet("{}").Call("write", "{}"), "done")
	g.Agent.Reach(g.Agent.Do("GET", "/v1/actions", nil).Text("actions.0.runId"), action.Succeeded)
}
