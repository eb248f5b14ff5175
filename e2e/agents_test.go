package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/local/models/modelstest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// onlyModelPort ends the program before it connects to anything but MODEL_PORT. The gateway is reached by its child.
const onlyModelPort = `
import net from "node:net";
const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  if (String(args.flat()[0].port) !== process.env.MODEL_PORT) {
    console.error("unexpected connection");
    process.exit(97);
  }
  return connect.apply(this, args);
};`

// An agentsSite is a gateway, for the program in integrations/openai-agents-mcp.
type agentsSite struct {
	*site
	gateway, agentKey string
}

type agentsInput = map[string]any

func newAgentsSite(t *testing.T) *agentsSite {
	t.Parallel()
	if _, err := os.Stat("../integrations/openai-agents-mcp/node_modules"); err != nil {
		Missing(t, "run `npm ci` in integrations/openai-agents-mcp")
	}
	s := newSite(t, Rules)
	return &agentsSite{s, s.start().awaitServing(t).url, s.key("agent", "agent")}
}

// program may connect only to modelURL, and so without one, nowhere.
func (s *agentsSite) program(modelURL string, fields agentsInput) *exec.Cmd {
	input := agentsInput{
		"mode": "deterministic", "mcpCommand": filepath.Join(bin, "commander-mcp-server"),
		"mcpEnv": agentsInput{"PRAETOR_ACTION_GATEWAY_URL": s.gateway, "PRAETOR_API_KEY": s.agentKey},
	}
	maps.Copy(input, fields)
	text, err := json.Marshal(input)
	Check(s.t, err)
	model, err := url.Parse(modelURL)
	Check(s.t, err)
	cmd := node(s.t, "--import", "data:text/javascript,"+url.PathEscape(onlyModelPort), "../../integrations/openai-agents-mcp/src/main.ts")
	cmd.Stdin = strings.NewReader("\ufeff" + string(text))
	cmd.Env = append(cmd.Env, "OPENAI_API_KEY="+modelstest.Key, "MODEL_PORT="+model.Port())
	return cmd
}

func (s *agentsSite) refuses(cmd *exec.Cmd, parts ...string) {
	s.t.Helper()
	out, _ := cmd.CombinedOutput()
	Contains(s.t, string(out), parts...)
	Lacks(s.t, string(out), s.agentKey, modelstest.Key)
	Equal(s.t, "the exit status", cmd.ProcessState.ExitCode(), 1)
	Equal(s.t, "orders", len(s.orders.Orders()), 0)
}

func TestAgentsSDKTakesAnActionFromSimulationToEvidence(t *testing.T) {
	s := newAgentsSite(t)
	cmd := s.program("", agentsInput{"envelope": jsontext.Value(Order("order-held", 500))})
	var out Buffer
	cmd.Stdout = &out
	p := startProcess(t, cmd)
	var held []string
	Eventually(t, "the program waits", func() bool {
		held = regexp.MustCompile(`(\S+) is AWAITING_APPROVAL`).FindStringSubmatch(p.log.String())
		return held != nil
	})
	Equal(t, "orders before the approval", len(s.orders.Orders()), 0)
	output(t, command("writ", []string{"WRIT_URL=" + s.gateway, "WRIT_API_KEY=" + s.key("alice", "approver")}, "approve", held[1], "--yes"))
	<-p.ended
	Equal(t, "success, with the log "+p.log.String(), p.ProcessState.Success(), true)
	Equal(t, "orders", len(s.orders.Orders()), 1)
	Contains(t, out.String(), `["commander_action_simulate","commander_action_propose","commander_action_get","commander_action_evidence"]`)
	for path, want := range map[string]string{
		"agentPid": fmt.Sprint(cmd.Process.Pid), "discoveredTools.0": "commander_action_approve",
		"gatewayPayload.receipt.runId": held[1], "gatewayPayload.receipt.state": "SUCCEEDED",
	} {
		Equal(t, path, Field(out.String(), path), want)
	}
	Contains(t, Field(out.String(), "gatewayPayload.receipt.approvals"), "alice")
}

func TestAgentsSDKMakesOneCall(t *testing.T) {
	s := newAgentsSite(t)
	propose := func(args string) agentsInput {
		return agentsInput{"toolName": "commander_action_propose", "args": jsontext.Value(args)}
	}
	s.refuses(s.program("", propose(Order("order-huge", 50000))), "MCP_TOOL_FAILED", "ACTION_POLICY_DENIED")
	s.refuses(s.program("", propose(`{"id":12345678901234567890}`)), "INPUT_INVALID", `"id"`)
	s.refuses(s.program("", agentsInput{"toolName": "absent", "args": agentsInput{}}), "MCP_TOOL_NOT_DISCOVERED:absent")
	s.refuses(s.program("", agentsInput{"envelope": jsontext.Value(Order("order-held", 500)), "timeoutMs": 2000}), "TIMED_OUT")

	out := output(t, s.program("", propose(Order("order-small", 5))))
	Equal(t, "the schema", Field(out, "schema"), "commander-openai-agents-mcp-invocation/v1")
	Equal(t, "the state", Field(out, "gatewayPayload.action.state"), "SUCCEEDED")
	Equal(t, "orders", len(s.orders.Orders()), 1)
}

func liveInput(api, modelURL string) agentsInput {
	return agentsInput{
		"mode": "live", "model": "scripted", "modelApi": api, "modelBaseUrl": modelURL,
		"toolName": "commander_action_propose", "args": jsontext.Value(Order("order-live", 5)),
	}
}

func TestAgentsSDKLiveOnChatCompletions(t *testing.T) {
	s := newAgentsSite(t)
	provider := modelstest.New(t,
		modelstest.Call("commander_action_propose", Order("order-live", 6)),
		modelstest.Say("I would rather not."),
		modelstest.Answer(modelstest.Reply{Status: 401, Text: "bad key " + modelstest.Key}),
		func(r modelstest.Request) modelstest.Reply {
			return modelstest.Call("commander_action_propose", r.Prompt)(r)
		})
	at := provider.URL(modelstest.OpenAI)
	input := liveInput("chat_completions", at)

	// This shows that the other tests would notice a model request.
	blocked, _ := s.program("", input).CombinedOutput()
	Contains(t, string(blocked), "unexpected connection")

	s.refuses(s.program(at, input), "MODEL_CALL_REFUSED")
	s.refuses(s.program(at, input), "AGENT_FINAL_OUTPUT_INVALID")
	s.refuses(s.program(at, input), "401")
	out := output(t, s.program(at, input))
	Equal(t, "the state", Field(out, "gatewayPayload.action.state"), "SUCCEEDED")
	Equal(t, "the request's id", Field(out, "openaiRequestOrTraceId"), "chatcmpl-3")
	asked := provider.Requests()[3]
	Equal(t, "the key", asked.Key, modelstest.Key)
	Equal(t, "the forced tool", Field(asked.Body, "tool_choice.function.name"), "commander_action_propose")
	Lacks(t, asked.Body, s.agentKey)
}

func TestAgentsSDKLiveOnResponses(t *testing.T) {
	s := newAgentsSite(t)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/v1/responses" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": "resp_1", "object": "response", "status": "completed", "output": [
			{"type": "function_call", "id": "fc_1", "call_id": "call_1", "status": "completed", "name": %q, "arguments": %q}]}`,
			Field(string(body), "tool_choice.name"), Field(string(body), "input.0.content"))
	}))
	defer endpoint.Close()
	input := liveInput("responses", endpoint.URL+"/v1")
	modelless := maps.Clone(input)
	delete(modelless, "model")
	s.refuses(s.program(endpoint.URL, modelless), "LIVE_MODEL_REQUIRED")

	out := output(t, s.program(endpoint.URL, input))
	Equal(t, "the model", Field(out, "model"), "scripted")
	Equal(t, "the request's id", Field(out, "openaiRequestOrTraceId"), "resp_1")
	Equal(t, "orders", len(s.orders.Orders()), 1)
}
