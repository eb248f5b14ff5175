package typedtools_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/mcp/mcpserver"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/mcp/typedtools"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
	"writ.example/writ/toolset"
)

const small, large = `{"customer":"ada","amount":5}`, `{"customer":"ada","amount":500}`

func onStdio(t *testing.T, g *Gateway, wait time.Duration) *mcptest.Host {
	c, err := client.Connect(g.URL, toolset.ClientOptions{APIKey: g.Agent.Key})
	Check(t, err)
	tools := relay.ForSources(mcpserver.InProcess(mcpserver.Actions("writ", "test", c)), slog.New(slog.DiscardHandler), &typedtools.Source{})
	in, toRelay := io.Pipe()
	fromRelay, out := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer out.Close()
		_ = tools.ServeStdio(t.Context(), t.Context(), client.Gate{Client: c}, wait, in, out)
	}()
	t.Cleanup(func() { <-ended })
	return mcptest.NewStdioHost(t, toRelay, fromRelay).Greet("{}")
}

// everywhere runs a test with a way to connect a host that waits so long.
func everywhere(t *testing.T, test func(*testing.T, *Gateway, func(wait time.Duration) *mcptest.Host)) {
	t.Parallel()
	for _, door := range []string{"stdio", "http", "stateless http"} {
		t.Run(door, func(t *testing.T) {
			t.Parallel()
			g := New(t, Rules)
			test(t, g, func(wait time.Duration) *mcptest.Host {
				if door == "stdio" {
					return onStdio(t, g, wait)
				}
				h := mcptest.NewHTTPHost(t, g.URL+"/mcp/connectors?wait="+wait.String(), g.Agent.Key)
				if h.Stateless = door != "http"; h.Stateless {
					return h
				}
				return h.Greet("{}")
			})
		})
	}
}

func text(response string) string { return Field(response, "result.content.0.text") }

func newest(t *testing.T, g *Gateway) *wire.Action {
	var list wire.List
	Eventually(t, "there is an action", func() bool {
		g.Alice.Do("GET", "/v1/actions", nil).Want(200).Decode(&list)
		return len(list.Actions) > 0
	})
	return list.Actions[0]
}

func TestAnOperationIsAnOrdinaryTool(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		h := connect(Patience)
		Contains(t, h.Ask("tools/list", ""), `"name":"orders_create"`, `"required":["customer"]`)
		for made := 1; made <= 2; made++ {
			response := h.Call("orders_create", small)
			Equal(t, "the state in "+response, Field(response, "result.structuredContent.state"), "SUCCEEDED")
			Contains(t, Field(response, "result.structuredContent.result"), `"ada"`)
			g.Agent.Receipt(Field(response, "result.structuredContent.runId"))
			g.WantOrders(made) // its result was delivered, so the repeat is on purpose
		}
		Contains(t, text(h.Call("orders_create", `{"customer":"ada","amount":50000}`)), "huge", "The change was not made")
		Contains(t, text(h.Call("orders_create", `{"amount":5}`)), "INVALID_REQUEST", "customer", "was not sent")
		Equal(t, "the code for an unknown tool", Field(h.Call("orders_drop", "{}"), "error.code"), "-32602")
		g.WantOrders(2)
	})
}

func TestAnApprovedCallRunsOnlyWhileOneIsWaiting(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		held := text(connect(time.Millisecond).Call("orders_create", large))
		Contains(t, held, "AWAITING_APPROVAL")
		Lacks(t, held, "writ approve")
		a := newest(t, g)
		g.Alice.Post(a, "approve", a.Binding()).Want(200)
		g.Agent.Get(a.RunID).Action(action.Admitted)
		g.WantOrders(0)

		response := connect(Patience).Call("orders_create", `{"amount":500,"customer":"ada"}`)
		Equal(t, "the action", Field(response, "result.structuredContent.runId"), a.RunID)
		Lacks(t, response, "not run again") // it is this call that has run it
		g.WantOrders(1)
	})
}

func TestAWaitingCallGetsTheResultOfItsApproval(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		h := connect(Patience)
		id := h.StartCall("orders_create", large)
		a := newest(t, g)
		g.Alice.Post(a, "approve", a.Binding()).Want(200)
		response := h.Take("id", id)
		Contains(t, response, "SUCCEEDED")
		Lacks(t, response, "repeats")
		g.WantOrders(1)
	})
}

func TestACallThatAGrantCoversIsNoRepeat(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		Contains(t, text(connect(time.Millisecond).Call("orders_create", large)), "AWAITING_APPROVAL")
		a := newest(t, g)
		binding := a.Binding()
		binding.Grant = &receipt.GrantTerms{Seconds: 3600, Vary: []string{"amount"}}
		g.Alice.Post(a, "approve", binding).Want(200)

		response := connect(Patience).Call("orders_create", `{"customer":"ada","amount":700}`)
		Contains(t, response, "SUCCEEDED")
		Lacks(t, response, "repeats")
		g.WantOrders(1)
	})
}

func TestALostReplyIsLookedUpForTheCall(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		g.Fail(map[string]orders.Fault{"POST": orders.DropReply})
		response := connect(Patience).Call("orders_create", small)
		Equal(t, "the basis in "+response, Field(response, "result.structuredContent.basis"), "lookup")
		g.WantOrders(1)

		g.Fail(map[string]orders.Fault{"POST": orders.Refuse})
		response = connect(Patience).Call("orders_create", `{"customer":"bo","amount":5}`)
		Equal(t, "isError of "+response, Field(response, "result.isError"), "true")
	})
}

func TestARepeatOfASlowWriteJoinsIt(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		released := make(chan struct{})
		g.Orders.SetFault(func(*http.Request) orders.Fault { <-released; return orders.None })
		for range 2 {
			Contains(t, text(connect(time.Millisecond).Call("orders_create", small)), "STILL_RUNNING")
		}
		close(released)
		Contains(t, connect(Patience).Call("orders_create", small), "SUCCEEDED", "repeats an identical earlier one")
		g.WantOrders(1)
	})
}

func TestOtherSetsWorkBesideAndAMissingGatewayIsNamed(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	h := onStdio(t, g, Patience)
	runID := Field(h.Call("orders_create", small), "result.structuredContent.runId")
	Contains(t, h.Call("commander_action_get", `{"runId":"`+runID+`"}`), "SUCCEEDED")

	g.Stop()
	Contains(t, text(h.Call("orders_create", small)), "ACTION_GATEWAY_REQUIRED", "not known whether")
	Contains(t, Field(onStdio(t, unreachable(t), Patience).Ask("tools/list", ""), "error.message"), "no list of operations")
}

func TestARefusedRetryDoesNotDenyTheFirstTry(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	target, err := url.Parse(g.URL)
	Check(t, err)
	proxy := ProxyTo(t, g.URL)
	var tried atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host = target.Host; r.URL.Path == "/v1/relay/calls" {
			if !tried.Swap(true) {
				proxy.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			r.Header.Del("Authorization") // as if the key had just been revoked
			r.Header.Del("X-API-Key")
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	g.URL = front.URL
	answer := text(onStdio(t, g, Patience).Call("orders_create", small))
	Contains(t, answer, "not known whether")
	g.WantOrders(1)
}

// A reload can point a tool's name at another operation while a call of it waits.
func TestAWaitingCallNeverBecomesAnotherWrite(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	c, err := client.Connect(g.URL, toolset.ClientOptions{APIKey: g.Agent.Key})
	Check(t, err)
	operations, err := c.Operations(t.Context())
	Check(t, err)
	op, gate := operations[0], client.Gate{Client: c}
	call := action.CallRequest{Session: "s", ID: "c", Host: "test", Claim: "a-claim-of-some-length", EffectType: op.EffectType, Tool: op.Tool, Destination: op.Destination, Args: []byte(small)}
	first, err := gate.Call(t.Context(), call)
	Check(t, err)
	call.RunID, call.Args = first.RunID, []byte(`{"customer":"bo","amount":5}`)
	if second, err := gate.Call(t.Context(), call); err == nil {
		t.Fatalf("asking after %s made %s", first.RunID, second.RunID)
	}
}

// unreachable returns a gateway whose address nothing answers at.
func unreachable(t *testing.T) *Gateway {
	g := New(t, Rules)
	g.URL = ClosedURL(t)
	return g
}

func TestAnApproverGetsNoTypedTools(t *testing.T) {
	t.Parallel()
	New(t, Rules).Alice.Do("POST", "/mcp/connectors", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Want(403)
}
