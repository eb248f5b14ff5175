package mcptest

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/writtest/expect"
)

// A Host sends lines, and keeps every line that comes back.
type Host struct {
	t testing.TB
	// Send writes one message. On HTTP, a request's response arrives in the background.
	Send func(line string)
	// Close ends the input, or the session.
	Close func()
	// Stateless gives each request the _meta of the second era.
	Stateless bool

	lastID atomic.Int64
	mu     sync.Mutex
	inbox  []string
}

// NewStdioHost speaks to a server's standard input and output.
func NewStdioHost(t testing.TB, in io.WriteCloser, out io.Reader) *Host {
	writer := jsonrpc.NewWriter(in)
	h := &Host{t: t, Send: func(line string) { expect.Check(t, writer.Write([]byte(line))) }, Close: func() { _ = in.Close() }}
	go func() {
		lines := jsonrpc.NewReader(out, 2*jsonrpc.MaxMessageBytes)
		for line, err := lines.Next(); err == nil; line, err = lines.Next() {
			h.receive(line)
		}
	}()
	return h
}

// NewHTTPHost speaks Streamable HTTP.
func NewHTTPHost(t testing.TB, url, key string) *Host {
	h := &Host{t: t}
	var session atomic.Value
	session.Store("")
	do := func(method, line string) {
		request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(line))
		request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "Accept": {"application/json, " + sse.ContentType}}
		if m, refusal := jsonrpc.Parse([]byte(line)); refusal == nil && h.Stateless {
			request.Header.Set(protocol.HeaderRevision, protocol.StatelessRevision)
			protocol.MirrorRequest(m).Set(request.Header)
		} else if id := session.Load().(string); id != "" {
			request.Header.Set(protocol.HeaderSession, id)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return
		}
		defer response.Body.Close()
		session.CompareAndSwap("", response.Header.Get(protocol.HeaderSession))
		if response.Header.Get("Content-Type") == sse.ContentType {
			_ = sse.Read(response.Body, 2*jsonrpc.MaxMessageBytes, &sse.Cursor{}, h.receive)
		} else if body, _ := io.ReadAll(response.Body); len(body) > 0 {
			h.receive(body)
		}
	}
	h.Close = func() { do(http.MethodDelete, "") }
	h.Send = func(line string) {
		if m, refusal := jsonrpc.Parse([]byte(line)); refusal == nil && m.IsRequest() {
			go do(http.MethodPost, line)
			return
		}
		if do(http.MethodPost, line); strings.Contains(line, "notifications/initialized") {
			go do(http.MethodGet, "")
		}
	}
	return h
}

func (h *Host) receive(line []byte) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inbox = append(h.inbox, string(line))
	return true
}

// Take waits for a message whose field, at a dotted path, is want, and takes it out of the inbox.
func (h *Host) Take(field, want string) (line string) {
	h.t.Helper()
	expect.Eventually(h.t, fmt.Sprintf("a message with %s %s arrives", field, want), func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		n := slices.IndexFunc(h.inbox, func(line string) bool {
			return expect.Field(line, field) == want && (field != "id" || expect.Field(line, "method") == "")
		})
		if n >= 0 {
			line = h.inbox[n]
			h.inbox = slices.Delete(h.inbox, n, n+1)
		}
		return n >= 0
	})
	return line
}

// Start sends a request, and returns its id. params are the members of an object.
func (h *Host) Start(method, params string) (id string) {
	h.t.Helper()
	if h.Stateless {
		params = strings.TrimSuffix(fmt.Sprintf(`"_meta":{%q:%q,%q:{}},%s`, protocol.MetaRevision, protocol.StatelessRevision, protocol.MetaCapabilities, params), ",")
	}
	id = fmt.Sprint(h.lastID.Add(1))
	h.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":{%s}}`, id, method, params))
	return id
}

// Ask sends a request, and returns its response.
func (h *Host) Ask(method, params string) string {
	h.t.Helper()
	return h.Take("id", h.Start(method, params))
}

// Greet makes the handshake of the first era.
func (h *Host) Greet(capabilities string) *Host {
	h.t.Helper()
	expect.Contains(h.t, h.Ask("initialize", `"protocolVersion":"2025-11-25","capabilities":`+capabilities+`,"clientInfo":{"name":"test-host","version":"1"}`), "serverInfo")
	h.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return h
}

// StartCall calls a tool, and returns the request's id.
func (h *Host) StartCall(tool, arguments string) string {
	h.t.Helper()
	return h.Start("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments))
}

// Call calls a tool, and returns its response.
func (h *Host) Call(tool, arguments string) string {
	h.t.Helper()
	return h.Take("id", h.StartCall(tool, arguments))
}

// Cancel gives a request up.
func (h *Host) Cancel(id string) {
	h.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `,"reason":"timed out"}}`)
}

// Tools returns the names on the first page of tools/list.
func (h *Host) Tools() string {
	h.t.Helper()
	return Names(h.Ask("tools/list", ""))
}

// Names returns those of the tools in a response, with spaces between them.
func Names(response string) string {
	var names []string
	for n := 0; expect.Field(response, fmt.Sprint("result.tools.", n)) != ""; n++ {
		names = append(names, expect.Field(response, fmt.Sprintf("result.tools.%d.name", n)))
	}
	return strings.Join(names, " ")
}
