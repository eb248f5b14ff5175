package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// A host speaks raw lines to a stdio server.
type host struct {
	t      *testing.T
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr Buffer
}

func startHost(t *testing.T, cmd *exec.Cmd) *host {
	t.Helper()
	h := &host{t: t, cmd: cmd}
	cmd.Stderr = &h.stderr
	out, err := cmd.StdoutPipe()
	Check(t, err)
	h.out = bufio.NewReader(out)
	h.in, err = cmd.StdinPipe()
	Check(t, err)
	Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return h
}

func (h *host) send(line string) {
	h.t.Helper()
	_, err := io.WriteString(h.in, line+"\n")
	Check(h.t, err)
}

func (h *host) receive() string {
	h.t.Helper()
	line, err := h.out.ReadString('\n')
	if err != nil || !jsontext.Value(line).IsValid() {
		h.t.Fatalf("want a line of JSON, got %.200q, %v\n%s", line, err, h.stderr.String())
	}
	return line
}

func (h *host) ask(line string) string {
	h.t.Helper()
	h.send(line)
	return h.receive()
}

func (h *host) initialize(revision string) string {
	h.t.Helper()
	reply := h.ask(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision + `","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	h.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return reply
}

// toolCall puts the id last, as the TypeScript SDK does.
func toolCall(id, tool, arguments string) string {
	return `{"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `},"jsonrpc":"2.0","id":` + id + `}`
}

func commander(t *testing.T, env ...string) *host {
	t.Helper()
	return startHost(t, command("commander-mcp-server", env))
}

func TestCommanderSpeaksEveryRevision(t *testing.T) {
	t.Parallel()
	for _, revision := range mcp.SupportedProtocolVersions() {
		h, params := commander(t), "{}"
		if revision < "2026" {
			reply := h.initialize(revision)
			Equal(t, "the revision", Field(reply, "result.protocolVersion"), revision)
			Equal(t, "the server", Field(reply, "result.serverInfo"), `{"name":"commander-mcp-server","version":"0.2.0"}`)
		} else {
			params = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"` + revision + `","io.modelcontextprotocol/clientCapabilities":{}}}`
		}
		list := `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":` + params + `}`
		Equal(t, "the last tool", Field(h.ask(list), "result.tools.7.name"), "commander_action_evidence")

		batch := h.ask("[" + list + `,{"jsonrpc":"2.0","method":"notifications/roots/list_changed"},7]`)
		if revision == "2025-03-26" {
			Equal(t, "the batch", Field(batch, "0.error.code")+" "+Field(batch, "1.id")+Field(batch, "2"), "-32600 1")
		} else {
			Equal(t, "the batch", Field(batch, "error.code"), "-32600")
		}
	}
}

func TestBadLinesDoNotEndCommander(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	h := commander(t, "COMMANDER_ACTION_GATEWAY_URL="+g.URL+"/", "PRAETOR_API_KEY="+g.Agent.Key)
	h.initialize("2025-11-25")
	propose := func(id, args string) string {
		return toolCall(id, "commander_action_propose", Envelope("order-0001", args))
	}
	for _, c := range []struct{ line, id, code string }{
		{"not JSON", "null", "-32700"},
		{`{"jsonrpc":"2.0","id":1,"method":"ping"`, "null", "-32700"},
		{"\xff\xfe", "null", "-32700"},
		{"42", "null", "-32600"},
		{"[]", "null", "-32600"},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "null", "-32600"},
		{`{"jsonrpc":"1.0","id":2,"method":"ping"}`, "2", "-32600"},
		{`{"jsonrpc":"2.0","id":3,"method":"ping","method":"tools/list"}`, "null", "-32600"},
		{`{"jsonrpc":"2.0","id":"four","method":"no/such"}`, "four", "-32601"},
		{toolCall("5", "no_such_tool", "{}"), "5", "-32602"},
		{propose("6", `{"a":`+strings.Repeat("[", 20000)+strings.Repeat("]", 20000)+`}`), "6", "-32700"},
		{propose("7", `{"a":"`+strings.Repeat("x", 65<<20)+`"}`), "7", "-32600"},
	} {
		reply := h.ask(c.line)
		Equal(t, fmt.Sprintf("the answer to %.80q", c.line), Field(reply, "id")+" "+Field(reply, "error.code"), c.id+" "+c.code)
	}
	for args, want := range map[string]string{
		`{"a":1,"a":2}`: "args.a: duplicate key",
		`{"a":"` + strings.Repeat("x", 17<<20) + `"}`:                       "16 MiB",
		`{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`: "args.a: nested more than 64",
	} {
		reply := h.ask(propose("8", args))
		Equal(t, "isError", Field(reply, "result.isError"), "true")
		Contains(t, Field(reply, "result.content.0.text"), want)
	}

	// A call that is under way when the input ends is still answered.
	h.send("\r\n" + propose("9007199254740993", `{"customer":"acme","amount":1,"n":9007199254740993}`) + "\r")
	Check(t, h.in.Close())
	reply := h.receive()
	Equal(t, "the id", Field(reply, "id"), "9007199254740993")
	Equal(t, "the number", Field(reply, "result.structuredContent.action.envelope.args.n"), "9007199254740993")
	Check(t, h.cmd.Wait())
	g.Agent.Reach(Field(reply, "result.structuredContent.action.runId"), action.Succeeded)
	Equal(t, "the body", string(g.Orders.Orders()[0].Body), `{"customer":"acme","amount":1,"n":9007199254740993}`)
}

func TestCommanderWithoutGateway(t *testing.T) {
	t.Parallel()
	get := toolCall("1", "commander_action_get", `{"runId":"run_1"}`)
	untrusted := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the key went to an unverified server") }))
	defer untrusted.Close()
	for url, want := range map[string]string{"": "ACTION_GATEWAY_REQUIRED", ClosedURL(t): "GATEWAY_UNREACHABLE", untrusted.URL: "certificate"} {
		h := commander(t, "PRAETOR_ACTION_GATEWAY_URL="+url)
		h.initialize("2025-11-25")
		reply := h.ask(get)
		Equal(t, "isError", Field(reply, "result.isError"), "true")
		Contains(t, Field(reply, "result.content.0.text"), want)
	}
}

// A host starts this server for every session, so it must not carry the gateway's weight.
func TestCommanderLinksNoStorePolicyOrConnector(t *testing.T) {
	t.Parallel()
	linked := output(t, exec.Command("go", "list", "-deps", "../cmd/commander-mcp-server"))
	Contains(t, linked, "writ/toolset")
	Lacks(t, linked, "sqlite", "cel-go", "internal/store", "internal/gateway", "internal/connector")
}
