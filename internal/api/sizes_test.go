package api_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func toolCall(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

// It is not parallel, since it counts all that the process allocates.
func TestManySmallValuesTakeLittleMemory(t *testing.T) {
	g := New(t, Rules)
	many := func(item string) string { return "[" + strings.Repeat(item+",", 3<<20/(len(item)+1)) + item + "]" }
	server := fmt.Sprintf(`{"name":"s","where":"here","id":%q}`, action.Sum("s"))
	// No connector offers this, so only the way in is counted.
	proposal := strings.Replace(Envelope("order-0001", `{"a":`+many("{}")+`}`), "api://orders", "api://none", 1)
	for _, c := range []struct{ name, path, body, want string }{
		{"tools", "/v1/relay/tools", fmt.Sprintf(`{"server":%s,"profile":%q,"tools":%s}`, server, action.Sum("p"), many("1")), "at most 10000 tools"},
		{"ids", "/v8/memory/forget", `{"entryIds":` + many(`""`) + `}`, "at most 1000 ids"},
		{"args", "/mcp", toolCall(1, "commander_action_simulate", proposal), "deny"},
		{"a wrong type", "/mcp", toolCall(1, "commander_action_get", `{"runId":`+many("{}")+`}`), "want string"},
		{"an unknown field", "/mcp", toolCall(1, "commander_action_get", `{"runId":"r","a":`+many("{}")+`}`), "unknown field"},
		{"_meta", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"a":` + many("{}") + `}}}`, "limit of 1 MiB"},
		{"_meta in a batch", "/mcp", `[{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"a":` + many("{}") + `}}}]`, "limit of 1 MiB"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		answer := g.Agent.Do("POST", c.path, c.body)
		runtime.ReadMemStats(&after)
		times := int(after.TotalAlloc-before.TotalAlloc) / len(c.body)
		t.Logf("%s: allocated %d times the body", c.name, times)
		if times > 24 || !strings.Contains(answer.Body, c.want) {
			t.Errorf("%s: want at most 24 times, and %q in %.300s", c.name, c.want, answer.Body)
		}
	}
}

func TestEachCallOfABatchHasItsOwnArguments(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	large := Envelope("order-0001", `{"customer":"ada","amount":5,"note":"`+strings.Repeat("x", 2<<20)+`"}`)
	batch := "[" + toolCall(1, "commander_action_simulate", large) + "," + toolCall(2, "commander_action_simulate", Order("order-0002", 500)) + "]"
	Contains(t, g.Agent.Do("POST", "/mcp", batch).Want(200).Body, `"effect":"allow"`, `"effect":"require_approval"`)
}
