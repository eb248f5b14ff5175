// Package mcptest has an MCP server that a test scripts, and hosts that speak
// raw JSON, so that tests see the very bytes that pass through the relay.
package mcptest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/spawn"
	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/writtest/expect"
)

// Tool returns a definition. extra is further members, each with a comma in front.
func Tool(name, extra string) string {
	return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}%s}`, name, extra)
}

// ReadOnly is the extra of a tool that says that it only reads.
const ReadOnly = `,"annotations":{"readOnlyHint":true}`

// A Request is a message that the server has received, and the way back.
type Request struct {
	*jsonrpc.Message
	// Header is nil on stdio.
	Header http.Header
	// Send writes any line, or event.
	Send func(line string)
	// Drop closes the connection. A child exits.
	Drop func()
	// Refuse answers with an HTTP status and body. It is nil on stdio.
	Refuse func(status int, body string)
}

// Result answers with a result.
func (r *Request) Result(result string) { r.Send(string(jsonrpc.Result(r.ID, []byte(result)))) }

// Text answers with one text item.
func (r *Request) Text(text string) {
	r.Result(fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, text))
}

// A Server runs in the test's process, and is reached at URL, or through the child that Command starts.
// Unless it is told otherwise it has the tools "read" and "write", which answer "done".
type Server struct {
	URL     string
	Command []string

	mu       sync.Mutex
	tools    []string
	handlers map[string]func(*Request)
	received []*Request
	session  int
	children []net.Conn
}

// NewServer starts a server. The test's TestMain must call [Main].
func NewServer(t testing.TB) *Server {
	s := &Server{tools: []string{Tool("read", ReadOnly), Tool("write", "")}, handlers: map[string]func(*Request){}}
	web := httptest.NewServer(s)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Check(t, err)
	s.URL, s.Command = web.URL, Bridge(t, listener)
	t.Cleanup(func() {
		_ = listener.Close()
		s.Restart()
		web.CloseClientConnections()
		web.Close()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serveChild(conn)
		}
	}()
	return s
}

const bridgeArgument = "mcptest-bridge"

// Bridge returns a command that joins its standard input and output to a connection to listener.
func Bridge(t testing.TB, listener net.Listener) []string {
	self, err := os.Executable()
	expect.Check(t, err)
	return []string{self, bridgeArgument, listener.Addr().String()}
}

// Main makes the test binary the child of a [Server] when it is started as one, and otherwise lets the guard start it.
func Main() {
	if len(os.Args) != 3 || os.Args[1] != bridgeArgument {
		_ = os.Setenv(spawn.AllowedCommands, filepath.Base(os.Args[0]))
		return
	}
	conn, err := net.Dial("tcp", os.Args[2])
	if err != nil {
		os.Exit(2)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		os.Exit(0)
	}()
	_, _ = io.Copy(os.Stdout, conn)
	os.Exit(1)
}

// SetTools replaces the definitions, without announcing it.
func (s *Server) SetTools(definitions ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools = definitions
}

// On handles the calls of a tool, or the requests with a method. A nil handler restores the default.
func (s *Server) On(toolOrMethod string, handle func(*Request)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[toolOrMethod] = handle
}

// Received returns the calls of a tool, or the messages with a method. Responses have the method "".
func (s *Server) Received(toolOrMethod string) []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.received), func(r *Request) bool { return r.name() != toolOrMethod && r.Method != toolOrMethod })
}

func (r *Request) name() string {
	if r.Method == "tools/call" {
		return r.Params.Text("name")
	}
	return r.Method
}

// Restart ends every child, and forgets every HTTP session.
func (s *Server) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session++
	for _, conn := range s.children {
		_ = conn.Close()
	}
	s.children = nil
}

func (s *Server) serveChild(conn net.Conn) {
	s.mu.Lock()
	s.children = append(s.children, conn)
	s.mu.Unlock()
	lines, out := jsonrpc.NewReader(conn, jsonrpc.MaxMessageBytes), jsonrpc.NewWriter(conn)
	for line, err := lines.Next(); err == nil; line, err = lines.Next() {
		if m, refusal := jsonrpc.Parse(line); refusal == nil {
			go s.take(&Request{Message: m, Send: func(line string) { _ = out.Write([]byte(line)) }, Drop: func() { _ = conn.Close() }})()
		}
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m, refusal := jsonrpc.Parse(body)
	s.mu.Lock()
	session := fmt.Sprint("session-", s.session)
	s.mu.Unlock()
	switch given := r.Header.Get("Mcp-Session-Id"); {
	case refusal != nil:
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	case given != "" && given != session:
		w.WriteHeader(http.StatusNotFound)
		return
	case m.Method == "initialize":
		w.Header().Set("Mcp-Session-Id", session)
	case !m.IsRequest():
		w.WriteHeader(http.StatusAccepted)
	}
	start := sync.OnceFunc(func() { sse.Start(w) })
	s.take(&Request{
		Message: m, Header: r.Header,
		Send: func(line string) { start(); _ = sse.Write(w, []byte(line)) },
		Drop: func() { panic(http.ErrAbortHandler) },
		Refuse: func(status int, body string) {
			w.Header().Set("Retry-After", "7")
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		},
	})()
}

// take records a message, and returns the function that answers it.
func (s *Server) take(r *Request) func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, r)
	handle, tools := s.handlers[r.name()], strings.Join(s.tools, ",")
	return func() {
		switch {
		case handle != nil:
			handle(r)
		case r.Method == "initialize":
			r.Result(fmt.Sprintf(`{"protocolVersion":%s,"capabilities":{"tools":{}},"serverInfo":{"name":"scripted","version":"1"}}`, r.Params.Get("protocolVersion")))
		case r.Method == "tools/list":
			r.Result(`{"tools":[` + tools + `]}`)
		case r.IsRequest():
			r.Text("done")
		}
	}
}
