package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/internal/x/room"
)

var largeReply = strings.Repeat("x", 1<<20)

const allowAll = "policy: {rules: [{name: all, when: 'true', effect: allow}]}\n"

// takeRepliesRoom keeps large replies waiting until giveBack is called. awaitDelay returns once they have waited so long.
func takeRepliesRoom(t *testing.T, g *Gateway) (awaitDelay func(time.Duration), giveBack func()) {
	t.Helper()
	ctx, end := g.Gateway.Background(t.Context())
	Check(t, room.Of(ctx).Take(ctx, len(largeReply), nil))
	bystander, leave := g.Gateway.Background(t.Context())
	giveBack = sync.OnceFunc(func() { end(); leave() })
	t.Cleanup(giveBack)
	return func(d time.Duration) {
		t.Helper()
		Eventually(t, "a reply waits for room", func() bool { return room.Delay(bystander) > d })
	}, giveBack
}

// withLargeReplies returns a gateway whose orders service answers everything at length, and counts its writes.
func withLargeReplies(t *testing.T, operation string) (_ *Gateway, writes *atomic.Int64) {
	writes = &atomic.Int64{}
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
		fmt.Fprintf(w, `{"note":%q}`, largeReply)
	}))
	t.Cleanup(service.Close)
	g := New(t, Rules)
	g.Stop()
	g.WriteConfig(fmt.Sprintf("%s%sconnectors: {orders: {kind: http, url: %q, timeout: 2s, operations: {create: %s}}}\n", littleMemory, Rules, service.URL, operation))
	g.Start()
	return g, writes
}

func TestAWritesReplyWaitsForRoomPastItsTimeout(t *testing.T) {
	t.Parallel()
	g, writes := withLargeReplies(t, "{method: POST, path: /orders}")
	awaitDelay, giveBack := takeRepliesRoom(t, g)
	a := g.Agent.Do("POST", "/v1/actions", Order("large-reply", 1)).Action(action.Running)
	awaitDelay(2500 * time.Millisecond)
	g.Alice.Get(a.RunID).Action(action.Running)
	giveBack()
	g.Alice.Reach(a.RunID, action.Succeeded)
	Equal(t, "the result is whole", strings.Contains(g.Alice.Get(a.RunID).Body, largeReply), true)
	Equal(t, "writes", writes.Load(), 1)
	awaitNothingHeld(t, g)
}

func TestAWriteWhoseReadingHasNoRoomIsNotSent(t *testing.T) {
	t.Parallel()
	g, writes := withLargeReplies(t, "{method: PUT, path: /orders/1, before: {path: /orders/1}}")
	body := begin(t, g, g.Agent, "POST", "/v1/actions", "", 1<<20)
	Eventually(t, "the body counts", func() bool { return held(g) > 8<<20 })
	Contains(t, g.Agent.Propose(Order("without-room", 1)).Body, string(action.CodeServerUnavailable), "memory")
	Equal(t, "writes", writes.Load(), 0)
	Check(t, body.Close())
	awaitNothingHeld(t, g)
	g.Agent.Do("POST", "/v1/actions/simulate", Order("with-room", 1)).Want(200)
}

func TestAHostedServersRepliesCount(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"json", "events", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			server := mcptest.NewServer(t)
			where := fmt.Sprintf("url: %q", server.URL)
			if transport == "stdio" {
				where = fmt.Sprintf("command: %q, args: [%q, %q]", server.Command[0], server.Command[1], server.Command[2])
			}
			for _, tool := range []string{"read", "write"} {
				server.On(tool, func(call *mcptest.Request) {
					if transport == "json" {
						call.Refuse(200, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%q}]}}`, call.ID, largeReply))
					} else {
						call.Text(largeReply)
					}
				})
			}
			g := New(t, fmt.Sprintf("%sservers: {s: {%s}}\n", littleMemory, where)+allowAll)

			awaitDelay, giveBack := takeRepliesRoom(t, g)
			answered := make(chan *Response, 1)
			go func() {
				response, _ := g.Agent.Try("POST", "/mcp/servers/s", toolCall(1, "write", "{}")) // a nil fails below
				answered <- response
			}()
			awaitDelay(0)
			Equal(t, "answers while there is no room", len(answered), 0)
			giveBack()
			Equal(t, "the write's answer is whole", strings.Contains((<-answered).Want(200).Body, largeReply), true)
			awaitNothingHeld(t, g)

			body := begin(t, g, g.Agent, "POST", "/v1/actions", "", 1<<20)
			Eventually(t, "the body counts", func() bool { return held(g) > 8<<20 })
			refused := g.Agent.Do("POST", "/mcp/servers/s", toolCall(2, "read", "{}")).Want(503)
			Contains(t, refused.Body, "no room for the server's response")
			Equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
			Check(t, body.Close())
			awaitNothingHeld(t, g)
			Equal(t, "the read's answer is whole", strings.Contains(g.Agent.Do("POST", "/mcp/servers/s", toolCall(3, "read", "{}")).Body, largeReply), true)
			awaitNothingHeld(t, g)
		})
	}
}
