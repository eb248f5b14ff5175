package e2e

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// A collector takes spans over OTLP.
type collector struct {
	url string
	// raw holds every byte that it has been sent.
	raw   Buffer
	mu    sync.Mutex
	spans []*otlp.Span
}

func newCollector(t *testing.T) *collector {
	c := &collector{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.TeeReader(r.Body, &c.raw))
		var data otlp.TracesData
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector got %s: %v", r.URL.Path, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				c.spans = append(c.spans, scope.Spans...)
			}
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// descent returns the names of the spans from the one that a traceparent names down to its first descendant called leaf,
// and the traceparent of that. It waits for them.
func (c *collector) descent(t *testing.T, from, leaf string) (names, traceparent string) {
	t.Helper()
	var search func(parent string, path []string) bool
	search = func(parent string, path []string) bool {
		return slices.ContainsFunc(c.spans, func(span *otlp.Span) bool {
			name := func(id []byte) string {
				return "00-" + hex.EncodeToString(span.TraceId) + "-" + hex.EncodeToString(id) + "-01"
			}
			if name(span.ParentSpanId) != parent {
				return false
			}
			path := append(slices.Clone(path), span.Name)
			names, traceparent = strings.Join(path, " > "), name(span.SpanId)
			return span.Name == leaf || search(traceparent, path)
		})
	}
	Eventually(t, "the span "+leaf+" arrives under "+from, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return search(from, nil)
	})
	return names, traceparent
}

func traceparent(n int) string { return fmt.Sprintf("00-%032x-%016x-01", n, n) }

// tracedCall returns the members of a call's params.
func tracedCall(n int, tool, arguments string) string {
	return fmt.Sprintf(`"name":%q,"arguments":%s,"_meta":{"traceparent":%q}`, tool, arguments, traceparent(n))
}

// traceparentsAt returns a function that gives the traceparent of the newest write to a service.
func traceparentsAt(service *orders.Service) func() string {
	var seen Buffer
	service.SetFault(func(r *http.Request) orders.Fault {
		if r.Method != http.MethodGet {
			fmt.Fprint(&seen, " ", r.Header.Get("traceparent"))
		}
		return orders.None
	})
	return func() string { return seen.String()[strings.LastIndex(seen.String(), " ")+1:] }
}

func TestTracesCarryOnThroughEveryDoor(t *testing.T) {
	t.Parallel()
	spans, server := newCollector(t), mcptest.NewServer(t)
	s := newSite(t, Rules+`    - {name: tool, when: 'tool == "write"', effect: allow}`+fmt.Sprintf("\nservers: {hosted: {url: %q}}\n", server.URL))
	s.env = []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + spans.url + "/v1/traces", "OTEL_BSP_SCHEDULE_DELAY=10", "OTEL_EXPORTER_OTLP_HEADERS=key=faulty-secret%"}
	atTarget := traceparentsAt(s.orders)
	gateway := s.start().awaitServing(t)
	agent := &Caller{T: t, Key: s.key("agent", "agent"), URL: func() string { return gateway.url }}
	alice := &Caller{T: t, Key: s.key("alice", "approver"), URL: agent.URL}
	overHTTP := func(path string) *mcptest.Host {
		return mcptest.NewHTTPHost(t, gateway.url+path, agent.Key).Greet("{}")
	}
	const private = `{"customer":"private-customer","amount":1}`
	reaches := func(n int, want string, target bool) {
		t.Helper()
		names, attempt := spans.descent(t, traceparent(n), "attempt")
		Equal(t, "the spans", names, want)
		if target {
			Equal(t, "the target's parent", atTarget(), attempt)
		}
	}

	// The message's trace wins over that of the request which carries it.
	agent.Do("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{`+tracedCall(1, "commander_action_propose", Envelope("through-mcp", private))+"}}", "traceparent", traceparent(99))
	reaches(1, "POST /mcp > attempt", true)
	Contains(t, overHTTP("/mcp/connectors").Ask("tools/call", tracedCall(2, "orders_create", private)), "SUCCEEDED")
	reaches(2, "POST /mcp/connectors > attempt", true)
	overHTTP("/mcp/servers/hosted").Ask("tools/call", tracedCall(3, "write", private))
	reaches(3, "POST /mcp/servers/{name...} > attempt", false)
	Equal(t, "the hosted server's parent", Field(string(server.Received("write")[0].Raw), "params._meta.traceparent"), traceparent(3))

	h := commander(t, "COMMANDER_ACTION_GATEWAY_URL="+gateway.url, "PRAETOR_API_KEY="+agent.Key)
	h.initialize("2025-11-25")
	h.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + tracedCall(4, "commander_action_propose", Envelope("through-stdio", private)) + "}}")
	reaches(4, "POST /v1/actions > attempt", true)
	startWrap(t, wrapCommand([]string{"WRIT_URL=" + gateway.url, "WRIT_API_KEY=" + agent.Key}, server)).Greet("{}").Ask("tools/call", tracedCall(5, "write", private))
	reaches(5, "POST /v1/relay/calls > attempt", false)

	// The wait's span needs nothing of the process that saw it begin.
	held := agent.Do("POST", "/v1/actions", Order("with-a-header", 500), "traceparent", traceparent(6)).Action(action.AwaitingApproval)
	spans.descent(t, traceparent(6), "POST /v1/actions")
	gateway.kill()
	gateway = s.start().awaitServing(t)
	alice.Approve(held).Action(action.Succeeded)
	reaches(6, "POST /v1/actions > attempt", true)
	names, _ := spans.descent(t, traceparent(6), "wait for approval")
	Equal(t, "the spans", names, "POST /v1/actions > wait for approval")

	Contains(t, spans.raw.String(), held.RunID)
	Contains(t, gateway.log.String(), "tracing has a fault")
	Lacks(t, gateway.log.String(), "faulty-secret")
	Lacks(t, spans.raw.String(), "private-customer", agent.Key)
}

func TestWithTracingOffATraceIsPassedOn(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	atTarget := traceparentsAt(g.Orders)
	for n, c := range []struct{ given, want string }{{traceparent(1), traceparent(1)}, {"any other text", ""}} {
		g.Agent.Do("POST", "/v1/actions?wait=30s", Order(fmt.Sprint("order-000", n), 1), "traceparent", c.given).Action(action.Succeeded)
		Equal(t, "the target's parent", atTarget(), c.want)
	}
}

func TestCommanderLinksNoTelemetry(t *testing.T) {
	t.Parallel()
	Lacks(t, output(t, exec.Command("go", "list", "-deps", "../cmd/commander-mcp-server")), "opentelemetry", "prometheus")
}
