package telemetry_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/server"
	"writ.example/writ/internal/telemetry"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	os.Exit(m.Run())
}

func TestLogHoldsNoArgumentsOrSecrets(t *testing.T) {
	const argument, secret = "an-argument-to-keep-out", "a-secret-to-keep-out"
	t.Setenv("WRIT_LOG_FORMAT", "json")
	t.Setenv("WRIT_LOG_LEVEL", "debug")
	t.Setenv("ORDERS_TOKEN", secret)
	settings, err := telemetry.ReadLogSettings()
	Check(t, err)
	child := mcptest.NewServer(t)
	child.On("read", func(r *mcptest.Request) {
		r.Send("handling " + string(r.Raw))
		r.Text("done")
	})

	g := New(t, "")
	g.Stop()
	var log Buffer
	path := filepath.Join(t.TempDir(), "writ.yaml")
	configure := func(extra string) {
		text := Rules + orders.Connector(g.OrdersURL, `headers: {X-Token: "${ORDERS_TOKEN}"}`) +
			fmt.Sprintf("servers: {child: {command: %q, args: [%q, %q]}}\n", child.Command[0], child.Command[1], child.Command[2]) +
			`notify: {chat: {kind: slack, url: "` + ClosedURL(t) + `/${ORDERS_TOKEN}"}}` + "\n" + extra
		Check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	configure("")
	g.Server, err = server.Start(t.Context(), server.Options{Listen: "127.0.0.1:0", Data: g.Data, Database: g.Database, Config: path, Log: settings.Logger(&log)})
	Check(t, err)
	logs := func(message string) {
		Eventually(t, "the log has "+message, func() bool { return strings.Contains(log.String(), message) })
	}
	order := func(key string, amount any) string {
		return Envelope(key, fmt.Sprintf(`{"customer":%q,"amount":%v}`, argument, amount))
	}

	g.Agent.Propose(order("succeeds", 1)).Action(action.Succeeded)
	g.Agent.Propose(order("breaks-a-rule", `"`+argument+`"`)).Want(403)
	g.Agent.Propose(order("is-not-json", argument)).Want(400)
	g.Agent.Do("GET", "/v1/actions/"+argument+"?q="+argument, nil).Want(404)
	g.As(secret).Do("GET", "/v1/actions", nil).Want(401)
	g.Agent.Propose(order("is-told-of", 500)).Action(action.AwaitingApproval)
	logs("cannot deliver a notification")
	mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/child", g.Agent.Key).Greet("{}").Call("read", fmt.Sprintf(`{"path":%q}`, argument))
	logs("the server printed")
	g.Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.DropReply})
	g.Agent.Reach(g.Agent.Do("POST", "/v1/actions", order("reply-is-lost", 1)).Text("action.runId"), action.Unknown)
	configure(`limits: {rate: "${ORDERS_TOKEN}"}`)
	logs("configuration not reloaded")

	Contains(t, log.String(), `"msg":"an action has changed state"`, `"route":"POST /v1/actions"`, `"principal":"agent"`)
	Lacks(t, log.String(), argument, secret, g.Agent.Key)
	for line := range strings.Lines(log.String()) {
		Equal(t, "whether this is JSON: "+line, jsontext.Value(line).IsValid(), true)
	}
}

func TestAnotherProgramsWordsAreShownOnlyOnRequest(t *testing.T) {
	for _, shown := range []bool{false, true} {
		var out Buffer
		log := telemetry.LogSettings{ServerOutput: shown}.Logger(&out)
		log.Info("printed", "text", "quoted")
		log.Warn("postponed", "error", action.Unreachable("the target", fmt.Errorf("quoted")))
		log.Warn("not passed on", "error", fmt.Errorf("send: %w", &upstream.StatusError{Status: 400, Body: "quoted"}))
		Equal(t, "the quotations in "+out.String(), strings.Count(out.String(), "quoted"), map[bool]int{true: 3}[shown])
	}
}

func TestFaultyLogSettings(t *testing.T) {
	for _, name := range []string{"WRIT_LOG_FORMAT", "WRIT_LOG_LEVEL"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "loud")
			settings, err := telemetry.ReadLogSettings()
			Fails(t, err, name)
			Equal(t, "the settings", settings, telemetry.LogSettings{})
		})
	}
}
