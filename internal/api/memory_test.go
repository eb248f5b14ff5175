package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// Under this, a principal's large requests share 11 MiB, and those of all agents 15.
const littleMemory = "limits: {total: {memoryMiB: 16}}\n"

func largeOrder(key string, amount, size int) string {
	return Envelope(key, fmt.Sprintf(`{"customer":"acme","amount":%d,"note":%q}`, amount, strings.Repeat("x", size)))
}

func held(g *Gateway) int64 { return g.Gateway.Limiter().Memory() }

func awaitNothingHeld(t *testing.T, g *Gateway) {
	t.Helper()
	Eventually(t, "all memory is given back", func() bool { return held(g) == 0 })
}

// begin sends the head of a request on a connection of its own, which takes little of an answer until it is read.
func begin(t *testing.T, g *Gateway, c *Caller, method, path, header string, length int) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	Check(t, conn.(*net.TCPConn).SetReadBuffer(64<<10))
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: localhost\r\nX-API-Key: %s\r\nContent-Type: application/json\r\n%sContent-Length: %d\r\n\r\n",
		method, path, c.Key, header, length)
	Check(t, err)
	return conn
}

// answerTo reads no more than the head of the answer.
func answerTo(t *testing.T, conn net.Conn) (status int, body io.Reader) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the connection is closed
	Check(t, err)
	return response.StatusCode, response.Body
}

// beyondBuffers is more than a system's buffers take of an answer that nobody reads.
const beyondBuffers = 8 << 20

func TestASlowReaderCountsAtEveryDoor(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	a := g.Agent.Propose(largeOrder("large-one", 500, beyondBuffers)).Action(action.AwaitingApproval)
	for _, path := range []string{"/v1/actions/" + a.RunID, "/v1/actions"} {
		awaitNothingHeld(t, g)
		reader := begin(t, g, g.Agent, "GET", path, "", 0)
		status, body := answerTo(t, reader)
		Equal(t, "the first reader's status", status, 200)

		for _, path := range []string{"/v1/actions/" + a.RunID, "/v1/actions/" + a.RunID + "/evidence", "/v1/actions", "/v1/actions?q=" + a.RunID} {
			g.Agent.Do("GET", path, nil).Refused(429, "TOO_MANY_IN_FLIGHT", "memory")
		}
		g.Agent.Do("POST", "/v1/relay/calls/"+a.RunID+"/await", nil).Refused(429, "TOO_MANY_IN_FLIGHT")
		Contains(t, g.Agent.Do("POST", "/mcp", toolCall(1, "commander_action_get", `{"runId":"`+a.RunID+`"}`)).Body, "TOO_MANY_IN_FLIGHT")
		// What is small still fits, and people have room of their own.
		g.Agent.Do("POST", "/v1/actions/simulate", Order("small-one", 1)).Want(200)
		g.Alice.Get(a.RunID).Want(200)

		size, err := io.Copy(io.Discard, body)
		Check(t, err)
		Equal(t, "the slow reader gets it all", size > beyondBuffers, true)
	}
	awaitNothingHeld(t, g)
}

func TestALongPollHoldsNothingOfALargeAction(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	a := g.Agent.Propose(largeOrder("large-one", 500, 1<<20)).Action(action.AwaitingApproval)
	awaitNothingHeld(t, g)
	var polls []net.Conn
	for range 20 {
		polls = append(polls, begin(t, g, g.Agent, "GET", "/v1/actions/"+a.RunID+"?wait=5m&until=settled", "", 0))
	}
	Eventually(t, "all are in", func() bool { return held(g) >= 20*40<<10 })
	Equal(t, "they hold less than one copy", held(g) < 1<<20, true)

	g.Alice.Post(a, "reject", `{"reason":"too large"}`).Want(200)
	answered := 0
	for _, poll := range polls {
		status, body := answerTo(t, poll)
		text, err := io.ReadAll(body)
		if Check(t, err); status == 200 {
			answered++
			Contains(t, string(text), "too large", strings.Repeat("x", 1<<20))
		} else {
			Contains(t, string(text), "TOO_MANY_IN_FLIGHT")
		}
	}
	Equal(t, "some are answered", answered > 0, true)
	awaitNothingHeld(t, g)
}

func TestABodyCountsForItsCopiesAndItsValues(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	defer occupy(t, g, g.Agent, strings.NewReader(largeOrder("large-one", 500, 1<<20)))()
	Equal(t, "the gauge", metric(g, "writ_memory_bytes_in_flight") > 8<<20, true)

	values := func(n int) string {
		return Envelope("many-values", `{"customer":"acme","a":[`+strings.Repeat("1,", n)+`1]}`)
	}
	g.Agent.Do("POST", "/v1/actions/simulate", values(50_000)).Refused(429, "TOO_MANY_IN_FLIGHT")
	g.Agent.Do("POST", "/v1/actions/simulate", values(110_000)).Refused(413, string(action.CodeTooLarge), "JSON values")
	// The same characters in a string are no values.
	g.Agent.Do("POST", "/v1/actions/simulate", Envelope("one-value", `{"customer":"acme","a":"\\\"`+strings.Repeat("1,", 110_000)+`\\"}`)).Want(200)
	frame := `{"jsonrpc":"2.0","id":7,"method":"ping","params":{"_meta":{"a":"` + strings.Repeat("x", 100<<10) + `"}}}`
	Equal(t, "the refusal's id", g.Agent.Do("POST", "/mcp", frame).Want(429).Text("id"), "7")

	other := g.NewCaller(identity.DefaultTenant, "another", identity.Agent)
	for _, door := range []string{"/v1/actions", "/v1/relay/calls", "/mcp", "/mcp/connectors", "/v8/memory/entries"} {
		for caller, want := range map[*Caller]int{g.Agent: 429, other: 503} {
			// The refusal comes before the body, so none is sent.
			status, _ := answerTo(t, begin(t, g, caller, "POST", door, "", 1<<20))
			Equal(t, "the status of "+door, status, want)
		}
	}
	other.Propose(Order("small-one", 1)).Action(action.Succeeded)
}

func TestSmallRequestsCountWithTheirHeaders(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	a := g.Agent.Propose(Order("small-one", 500)).Action(action.AwaitingApproval)
	awaitNothingHeld(t, g)
	padding := "X-Padding: " + strings.Repeat("x", 60<<10) + "\r\n"
	for before := int64(0); before+160<<10 <= 12<<20; before = held(g) {
		begin(t, g, g.Agent, "GET", "/v1/actions/"+a.RunID+"?wait=5m&until=settled", padding, 0)
		Eventually(t, "the poll is in", func() bool { return held(g) >= before+160<<10 })
	}
	status, _ := answerTo(t, begin(t, g, g.Agent, "GET", "/v1/caller", padding, 0))
	Equal(t, "the status", status, 429)
	g.NewCaller(identity.DefaultTenant, "another", identity.Agent).Propose(Order("unaffected", 1)).Want(202)
}

func TestALargeWriteCountsUntilItHasBeenSent(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	first := g.Agent.Propose(largeOrder("approved-1", 500, 1<<20)).Action(action.AwaitingApproval)
	second := g.Agent.Propose(largeOrder("approved-2", 500, 1<<20)).Action(action.AwaitingApproval)
	stall := func() (arrived chan struct{}, release func()) {
		arrived, released := make(chan struct{}, 2), make(chan struct{})
		g.Orders.SetFault(func(r *http.Request) (none orders.Fault) {
			if r.Method == http.MethodPost {
				arrived <- struct{}{}
				<-released
			}
			return none
		})
		release = sync.OnceFunc(func() { close(released) })
		t.Cleanup(release)
		return arrived, release
	}
	idle := func() bool { requests, _ := g.Gateway.Limiter().InFlight(); return requests == 0 }

	awaitNothingHeld(t, g)
	arrived, release := stall()
	g.Agent.Do("POST", "/v1/actions", largeOrder("allowed-1", 5, 1<<20)).Action(action.Running)
	<-arrived
	Eventually(t, "its request has ended", idle)
	Equal(t, "it still counts", held(g) > 8<<20, true)
	release()
	awaitNothingHeld(t, g)

	// Approved ones take turns, and none is lost.
	arrived, release = stall()
	g.Alice.Do("POST", "/v1/actions/"+first.RunID+"/approve", first.Binding()).Want(200)
	<-arrived
	g.Alice.Do("POST", "/v1/actions/"+second.RunID+"/approve", second.Binding()).Want(200)
	g.Alice.Do("GET", "/v1/actions/"+second.RunID+"?wait=300ms", nil).Action(action.Admitted)
	release()
	g.Alice.Reach(second.RunID, action.Succeeded)
	g.WantOrders(3)
	awaitNothingHeld(t, g)
}

func TestABatchCountsItsAnswers(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	a := g.Agent.Propose(largeOrder("large-one", 500, 200<<10)).Action(action.AwaitingApproval)
	awaitNothingHeld(t, g)
	var calls []string
	for n := range 30 {
		calls = append(calls, toolCall(n, "commander_action_get", `{"runId":"`+a.RunID+`"}`))
	}
	answer := g.Agent.Do("POST", "/mcp", "["+strings.Join(calls, ",")+"]").Want(200).Body
	Equal(t, "some are answered", strings.Contains(answer, "AWAITING_APPROVAL"), true)
	Equal(t, "the rest are refused", strings.Contains(answer, "TOO_MANY_IN_FLIGHT"), true)
	awaitNothingHeld(t, g)
}

func TestARelayedAnswerThatHasNoRoomIsWithheldAndNotRunAgain(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, fmt.Sprintf("%sservers: {s: {url: %q}}\n", littleMemory, server.URL)+Rules+
		`    - {name: relayed, when: 'destination == "mcp://s"', effect: allow}`+"\n")
	server.On("write", func(call *mcptest.Request) { call.Text(strings.Repeat("x", 2<<20)) })
	leave := occupy(t, g, g.Agent, strings.NewReader(largeOrder("large-one", 500, 1<<20)))
	write := toolCall(1, "write", "{}")
	refused := g.Agent.Do("POST", "/mcp/servers/s", write).Want(503)
	Contains(t, refused.Body, `"jsonrpc":"2.0"`, "may have been carried out")
	Equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
	leave()
	Equal(t, "the repeat has the answer", len(g.Agent.Do("POST", "/mcp/servers/s", write).Want(200).Body) > 2<<20, true)
	Equal(t, "writes", len(server.Received("write")), 1)
}
