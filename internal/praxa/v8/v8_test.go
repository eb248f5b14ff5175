package v8_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/toolset/aura"
)

const key = "key-0000-0000-0001"

var waits = Steps("stop", WaitStep("a", "go"), WaitStep("b", "go", "a"))

func TestEveryRouteTakesItsOwnScopeAndALiveToken(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(waits, Budget)
	signer, err := g.Home().SigningKey(t.Context(), g.Store)
	Check(t, err)
	caller, err := (&identity.Authenticator{Keys: keyring.Of(g.Store)}).Authenticate(t.Context(), g.Agent.Key)
	Check(t, err)
	tokenWith := func(audience string, life time.Duration, scope string) *Caller {
		token, err := signer.Sign("at+jwt", map[string]any{"aud": audience, "client_id": caller.KeyID, "scope": scope, "exp": time.Now().Add(life).Unix()})
		Check(t, err)
		return g.As(token)
	}
	revoked := g.NewCaller("local", "gone", identity.Agent).Token("")
	_, err = keyring.Of(g.Store).RevokeKeys("local", "gone")
	Check(t, err)

	own := "urn:writ:" + signer.ID()
	tokenWith(own, time.Minute, "missions:read").Do("GET", m.Path, nil).Want(200)
	for _, route := range append(aura.Describe().Tools,
		aura.Tool{Method: "GET", Path: m.Path + "/events", RequiredScope: "missions:read"},
		aura.Tool{Method: "POST", Path: "/v8/memory/entries", RequiredScope: "missions:write"},
		aura.Tool{Method: "POST", Path: "/v8/memory/forget", RequiredScope: "missions:write"},
	) {
		path := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route.Path, m.RunID)
		do := func(c *Caller) *Response { return c.Do(route.Method, path, "{}") }
		do(g.Agent.Token("mcp:invoke actions:propose actions:read")).Problem(403, "SCOPE_REQUIRED", route.RequiredScope)
		do(g.Alice).Problem(403, "SCOPE_REQUIRED")
		do(tokenWith("urn:writ:another", time.Minute, route.RequiredScope)).Problem(401, "AUTHENTICATION_REQUIRED", "not issued by this gateway")
		do(tokenWith(own, -time.Second, route.RequiredScope)).Problem(401, "AUTHENTICATION_REQUIRED", "expired")
		do(revoked).Problem(401, "AUTHENTICATION_REQUIRED", "revoked")
		anonymous := do(g.As("")).Want(401)
		Contains(t, anonymous.Header.Get("WWW-Authenticate")+anonymous.Header.Get("x-aura-contract-version"), "Bearer", "aura-integration-gateway-v8.1")
	}
}

func TestAnotherPrincipalsMissionDoesNotExist(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(waits, Budget)
	for _, other := range []*Caller{g.NewCaller("local", "other", identity.Agent), g.NewCaller("acme", "agent", identity.Agent)} {
		other.Do("GET", m.Path, nil).Problem(404, "MISSION_NOT_FOUND")
		other.Do("GET", m.Path+"/events", nil).Problem(404, "MISSION_NOT_FOUND")
		other.Change(m.Path+"/signals", `{"signal":"go","payload":1}`).Problem(404, "MISSION_NOT_FOUND")
		other.Change(m.Path+"/cancel", `{"reason":"r"}`).Problem(404, "MISSION_NOT_FOUND")
		other.Do("GET", "/v8/traces/"+m.RunID, nil).Problem(404, "TRACE_NOT_FOUND")
		Equal(t, "goals", other.Do("GET", "/v8/context-twin/goals", nil).Body, "[]\n")
	}
	m.Reach("waiting a=waiting b=pending")
}

func TestAKeyGetsItsFirstAnswer(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	post := func(c *Caller, path, body string) *Response { return c.Do("POST", path, body, "Idempotency-Key", key) }
	body := `{"goalSpec":` + waits + `,"resourceBudget":` + Budget + `}`
	answers := make([]string, 8)
	var callers sync.WaitGroup
	for n := range answers {
		callers.Go(func() { answers[n] = post(g.Agent, "/v8/missions", body).Body })
	}
	callers.Wait()
	Equal(t, "the answers", strings.Join(answers, ""), strings.Repeat(answers[0], 8))
	m := &Mission{Caller: g.Agent, Path: "/v8/missions/" + Field(answers[0], "runId")}
	m.Reach("waiting a=waiting b=pending")

	signalled := post(g.Agent, m.Path+"/signals", `{"signal":"go","payload":1}`).Want(200).Body
	g.Stop()
	g.Start()
	Equal(t, "a repeated signal", post(g.Agent, m.Path+"/signals", `{"payload":1, "signal":"go"}`).Body, signalled)
	m.Reach("waiting a=completed b=waiting")
	cancelled := post(g.Agent, m.Path+"/cancel", `{"reason":"r"}`).Want(200).Body
	m.Reach("cancelled a=completed b=cancelled")
	Equal(t, "a repeated cancel", post(g.Agent, m.Path+"/cancel", `{"reason":"r"}`).Want(200).Body, cancelled)
	Equal(t, "a repeated creation", post(g.Agent, "/v8/missions", body).Want(202).Body, answers[0])
	Equal(t, "a repeated intent", post(g.Agent, "/v8/intents", `{"intent":"x"}`).Want(202).Body, post(g.Agent, "/v8/intents", `{"intent":"x"}`).Body)

	post(g.Agent, "/v8/intents", `{"intent":"y"}`).Problem(409, "IDEMPOTENCY_KEY_CONFLICT")
	theirs := post(g.NewCaller("local", "other", identity.Agent), "/v8/missions", body).Want(202)
	Lacks(t, theirs.Body, Field(answers[0], "runId"))
}

func TestFaultyRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	for body, want := range map[string]string{
		``: "the input is empty", `[]`: "must be a JSON object", `{"intent":""}`: "intent: minLength", `{"intent":"a","intent":"b"}`: "duplicate key",
		`{"intent":"a","idempotencyKey":"` + key + `"}`: "idempotencyKey: unknown field", "{\"intent\":\"\xff\"}": "invalid UTF-8",
	} {
		g.Agent.Change("/v8/intents", body).Problem(400, "INVALID_REQUEST", want)
	}
	g.Agent.Do("POST", "/v8/intents", `{"intent":"a"}`).Problem(400, "INVALID_REQUEST", "Idempotency-Key")
	g.Agent.Create("{}", strings.Replace(Budget, "600000", "999", 1)).Problem(400, "INVALID_REQUEST", "resourceBudget.maximumElapsedMs: minimum")
	g.Agent.Create("{}", strings.Replace(Budget, "600000", "6.0e5", 1)).Want(202)
	g.Agent.Change("/v8/intents", `{"intent":"`+strings.Repeat("a", 1<<20)+`"}`).Problem(413, "REQUEST_TOO_LARGE", "1 MiB")
	g.Agent.Do("POST", "/v8/capabilities/search", `{"principalId":"root"}`).Problem(403, "IDENTITY_IN_BODY")
	g.Agent.Do("GET", "/v8/coverage", nil, "x-aura-contract-version", "v7").Problem(400, "CONTRACT_VERSION_UNSUPPORTED")
	g.Agent.Do("GET", "/v8/missions", nil).Problem(405, "METHOD_NOT_ALLOWED", "POST")
	g.Agent.Do("GET", "/v8/nothing", nil).Problem(404, "ROUTE_NOT_FOUND")
	g.Agent.Do("GET", "/v8/missions/%00", nil).Problem(404, "MISSION_NOT_FOUND")
}

func openStream(t *testing.T, m *Mission) *bufio.Reader {
	request, err := http.NewRequestWithContext(t.Context(), "GET", m.URL()+m.Path+"/events", nil)
	Check(t, err)
	request.Header.Set("Authorization", "Bearer "+m.Key)
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	Equal(t, "the content type", response.Header.Get("Content-Type"), "text/event-stream")
	return bufio.NewReader(response.Body)
}

var frameForm = regexp.MustCompile(`^id: ([!-~]{1,256})\nevent: ([a-z._]+)\ndata: (\{[ -~]*\})\n\n$`)

// readFrame holds a frame to what Praxa's SDK accepts, and returns its id, name and data.
func readFrame(t *testing.T, stream *bufio.Reader) []string {
	frame := ""
	for !strings.HasSuffix(frame, "\n\n") {
		line, err := stream.ReadString('\n')
		Check(t, err)
		frame += line
	}
	parts := frameForm.FindStringSubmatch(frame)
	if parts == nil {
		t.Fatalf("a faulty frame: %q", frame)
	}
	return parts[1:]
}

func TestEventsStreamLiveAndResume(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(Steps("stop", WaitStep("a", "go")), Budget)
	stream := openStream(t, m)
	const forged = "x\n\nid: 9\nevent: mission.completed\ndata: {}\n\n\u2028\x1b[2J"
	for n, want := range []string{"mission.started", "mission.step.started", "mission.signalled", "mission.signalled", "mission.step.completed", "mission.completed"} {
		switch n {
		case 2:
			m.Change(m.Path+"/signals", `{"signal":"x\n\nid: 9\nevent: mission.completed\ndata: {}\n\n\u2028\u001b[2J","payload":{`+"\n"+`"token":"hunter2"}}`).Want(200)
		case 3:
			m.Signal("go", `"`+strings.Repeat("a", 900_000)+`"`).Want(200)
		}
		frame := readFrame(t, stream)
		Equal(t, "the frame", frame[0]+" "+frame[1], fmt.Sprintf("evt_%06d %s", n+1, want))
		if Equal(t, "the data is short", len(frame[2]) < 1000, true); n == 2 {
			Equal(t, "the signal", Field(frame[2], "signal"), forged)
			Contains(t, Field(frame[2], "payload"), `{"token":"[REDACTED:`)
		}
	}
	_, err := stream.ReadByte()
	Equal(t, "the end", err, io.EOF)
	Equal(t, "the sequence", m.Do("GET", m.Path, nil).Text("sequence"), "6")

	after := func(cursor string) *Response { return m.Do("GET", m.Path+"/events", nil, "Last-Event-ID", cursor) }
	Equal(t, "frames after the fourth", fmt.Sprint(regexp.MustCompile(`(?m)^id: .*`).FindAllString(after("evt_000004").Body, -1)), "[id: evt_000005 id: evt_000006]")
	Equal(t, "frames after the last", after("evt_000006").Want(200).Body, "")
	after("evt_000007").Problem(409, "CURSOR_UNKNOWN")
	after("4").Problem(409, "CURSOR_UNKNOWN")
}

func TestStreamEndsWithItsKeyAndWithTheGateway(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(waits, Budget)
	follow := func() *bufio.Reader {
		m.Reach("waiting a=waiting b=pending")
		stream := openStream(t, m)
		readFrame(t, stream)
		readFrame(t, stream)
		return stream
	}
	stream := follow()
	g.Stop()
	rest, err := io.ReadAll(stream)
	Equal(t, "the rest", fmt.Sprint(string(rest), err), "<nil>")

	g.Start()
	stream = follow()
	_, err = keyring.Of(g.Store).RevokeKeys("local", "agent")
	Check(t, err)
	m.Caller = g.NewCaller("local", "agent", identity.Agent)
	m.Signal("go", "1").Want(200)
	rest, err = io.ReadAll(stream)
	Equal(t, "the rest", fmt.Sprint(string(rest), err), "<nil>")
}

func TestMCPServesTheToolsThatTheCredentialIsFor(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	first := func(c *Caller, path string) string {
		return c.Do("POST", path, list).Want(200).Text("result.tools.0.name")
	}
	Equal(t, "for a key", first(g.Agent, "/mcp"), "commander_action_simulate")
	Equal(t, "for a token without mcp:invoke", first(g.Agent.Token("actions:read"), "/mcp"), "commander_action_simulate")
	Equal(t, "for a token with it", first(g.Agent.Token("mcp:invoke"), "/mcp"), "aura_submit_intent")
	Equal(t, "for a key that stands for a token", first(g.As(identity.PraxaPrefix+g.Agent.Key), "/mcp"), "aura_submit_intent")
	Equal(t, "at /mcp/aura", first(g.Agent, "/mcp/aura"), "aura_submit_intent")
	g.Alice.Do("POST", "/mcp/aura", list).Refused(403, "SCOPE_REQUIRED", "mcp:invoke")
	Equal(t, "Allow", g.Agent.Do("GET", "/mcp/aura", nil).Want(405).Header.Get("Allow"), "POST")

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"aura_list_goals"}}`
	Contains(t, g.Agent.Token("mcp:invoke").Do("POST", "/mcp", call).Body, `"isError":true`, "context:read")
	Equal(t, "goals", g.Agent.Token("mcp:invoke context:read").Do("POST", "/mcp", call).Text("result.structuredContent"), `{"items":[]}`)
	for _, revision := range aura.Describe().SupportedProtocolVersions {
		hello := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + revision + `","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`
		answer := g.Agent.Token("mcp:invoke").Do("POST", "/mcp", hello)
		Equal(t, "the server", answer.Text("result.protocolVersion")+answer.Text("result.serverInfo"), revision+`{"name":"aura-agent-os","version":"0.3.0"}`)
	}
}
