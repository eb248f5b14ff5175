package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/x/rawjson"
)

const (
	revision = "2026-07-28"
	meta     = `"_meta":{"` + protocol.MetaRevision + `":"` + revision + `","` + protocol.MetaCapabilities + `":{}}`
	answered = `"resultType":"complete"}`
)

// texts are the results of the tool "read", by size.
var texts = map[string][]byte{"100 B": rawjson.Quote(payload(1)), "1 KB": rawjson.Quote(payload(10)), "10 MB": rawjson.Quote(payload(9e4))}

// manyTools is the path at which the server has a thousand tools.
const manyTools = "/many"

var thousandTools = sync.OnceValue(func() []byte {
	tools := []string{`{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`}
	for n := 1; n < 1000; n++ {
		tools = append(tools, fmt.Sprintf(`{"name":"tool_%d","description":"%s","inputSchema":{"type":"object","properties":{"id":{"type":"string"},"n":{"type":"integer"}}}}`,
			n, strings.Repeat("Changes a record. ", 20)))
	}
	return []byte(`{"tools":[` + strings.Join(tools, ",") + `]}`)
})

// serveMCP is a server that does no work, so that the relay's share shows.
func (l *lab) serveMCP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m, refusal := jsonrpc.Parse(body)
	if refusal != nil || !m.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	result := []byte(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`)
	switch tool := m.Params.Text("name"); {
	case m.Method == "tools/list" && r.URL.Path == manyTools:
		result = thousandTools()
	case m.Method == "tools/list":
		result = []byte(`{"tools":[{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},{"name":"write","inputSchema":{"type":"object"}}]}`)
	case tool == "read":
		result = fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],%s`, texts[m.Params.Object("arguments").Text("size")], answered)
	case tool == "write":
		result = fmt.Appendf(nil, `{"content":[{"type":"text","text":"%d"}],%s`, l.received.Add(1), answered)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(jsonrpc.Result(m.ID, result))
}

// A toolDoor opens a way to call tools.
type toolDoor func() (call func(tool string, arguments []byte, want string) error, done func(), err error)

func (s *site) overHTTP(url string) toolDoor {
	return func() (func(string, []byte, string) error, func(), error) {
		var lastID atomic.Int64
		return func(tool string, arguments []byte, want string) error {
			params := fmt.Appendf(nil, `{"name":%q,"arguments":%s,%s}`, tool, arguments, meta)
			_, err := post(url, s.agentKey, request(lastID.Add(1), "tools/call", params), want,
				"Accept", "application/json, text/event-stream", protocol.HeaderRevision, revision, "Mcp-Method", "tools/call", "Mcp-Name", tool)
			return err
		}, func() {}, nil
	}
}

func overStdio(cmd func() *exec.Cmd) toolDoor {
	return func() (func(string, []byte, string) error, func(), error) {
		h, err := startStdio(cmd())
		if err != nil {
			return nil, nil, err
		}
		return func(tool string, arguments []byte, want string) error {
			return h.call("tools/call", toolParams(tool, arguments), want)
		}, h.close, nil
	}
}

func (s *site) stdio(args ...string) toolDoor {
	return overStdio(func() *exec.Cmd { return s.command("writ", args...) })
}

// prefixed is for an endpoint that puts its server's name before each tool's.
func (door toolDoor) prefixed(prefix string) toolDoor {
	return func() (func(string, []byte, string) error, func(), error) {
		call, done, err := door()
		return func(tool string, arguments []byte, want string) error { return call(prefix+tool, arguments, want) }, done, err
	}
}

func (door toolDoor) calling(tool string, arguments func() []byte, want string) opener {
	return func() (func() error, func(), error) {
		call, done, err := door()
		return func() error { return call(tool, arguments(), want) }, done, err
	}
}

func (door toolDoor) reading(size string) opener {
	arguments := fmt.Appendf(nil, `{"size":%q}`, size)
	return door.calling("read", func() []byte { return arguments }, `SKU-00000000`)
}

// relays are the ways to the lab's MCP server.
func (s *site) relays() map[string]toolDoor {
	return map[string]toolDoor{
		"hosted":    s.overHTTP(s.url + "/mcp/servers/bench"),
		"/mcp/all":  s.overHTTP(s.url + "/mcp/all").prefixed("bench_"),
		"writ wrap": s.stdio("wrap", "--name", "bench", s.mcpURL),
	}
}

// writesOverMCP returns the same write through each MCP door.
func (s *site) writesOverMCP(lines string) []rival {
	// Each write differs, or it could join another.
	order := func() []byte {
		return fmt.Appendf(nil, `{"customer":"acme","amount":5,"n":%d,"lines":%s}`, s.proposed.Add(1), lines)
	}
	all := []rival{
		{"Governed write, /mcp", s.writeOverMCP(lines)},
		{"Governed write, commander-mcp-server", s.writeOverStdio(lines)},
		{"Typed tool, /mcp/connectors", s.overHTTP(s.url+"/mcp/connectors").calling("orders_create", order, succeeded)},
		{"Typed tool, writ mcp", s.stdio("mcp", "--tools", "connectors").calling("orders_create", order, succeeded)},
	}
	relays := s.relays()
	for _, name := range slices.Sorted(maps.Keys(relays)) {
		all = append(all, rival{"Relayed write, " + name, relays[name].calling("write", order, `"}],`+answered)})
	}
	return all
}

func relayCases(s *site) (all []benchCase) {
	relays := s.relays()
	for _, l := range loads {
		for _, name := range slices.Sorted(maps.Keys(relays)) {
			all = append(all, benchCase{fmt.Sprintf("Relayed read, %s, %s", name, l.size), l.callers, relays[name].reading(l.size)})
		}
	}
	listing := func(path, want string) opener {
		return func() (func() error, func(), error) {
			h, err := startStdio(s.command("writ", "wrap", "--name", "listed", s.mcpURL+path))
			return func() error { return h.call("tools/list", []byte("{}"), want) }, h.close, err
		}
	}
	return append(all,
		benchCase{"tools/list, writ wrap, 2 tools", 1, listing("", `"write"`)},
		benchCase{"tools/list, writ wrap, 1,000 tools", 1, listing(manyTools, `"tool_999"`)},
		benchCase{"Relayed read, hosted, 1 KB, 1,000 tools", 64, s.overHTTP(s.url + "/mcp/servers/many").reading("1 KB")},
	)
}
