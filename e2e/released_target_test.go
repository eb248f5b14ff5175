//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// A stored action names its server by a digest of where that is, so these are the same on every machine.
const (
	targetAddress   = "127.0.0.1:14817"
	targetCommand   = "released-server"
	targetWorkspace = "/tmp/writ-released-workspace"
	targetToken     = "throwaway-target-token"
)

// A target is a store of named items, behind an HTTP API and an MCP server. It counts the writes of each.
// While a release is recorded, the end of an item's name says what goes wrong with its write.
type target struct {
	*mcptest.Server
	// path is a PATH that has targetCommand.
	path    string
	notices Buffer
	// late lets the replies to the "-undelivered" items go, one at a time.
	late chan struct{}

	mu sync.Mutex
	// writes counts by name, and an item's undos under "undo NAME".
	writes map[string]int
	// faulty is set while a release is recorded, and blind until lookups may find the writes that had no reply.
	faulty, blind bool
}

func startTarget(t *testing.T, writes map[string]int) *target {
	g := &target{Server: mcptest.NewServer(t), late: make(chan struct{}), writes: maps.Clone(writes), blind: true}
	g.describe("as it is now")
	for _, tool := range []string{"put", "send", "drifting", "get", "remove"} {
		g.On(tool, func(r *mcptest.Request) {
			if answer := g.do(t, tool, Field(string(r.Params.Get("arguments")), "name")); answer == "" {
				r.Drop()
			} else {
				r.Text(answer)
			}
		})
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", g.Server)
	mux.HandleFunc("/items/{name}", func(w http.ResponseWriter, r *http.Request) {
		tool := map[string]string{"PUT": "put", "POST": "send", "GET": "get", "DELETE": "remove"}[r.Method]
		answer := g.do(t, tool, r.PathValue("name"))
		if answer == "" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(map[string]int{"done": 200, "present": 200, "absent": 404, "cannot tell": 503}[answer])
		fmt.Fprintf(w, `{"name":%q}`, r.PathValue("name"))
	})
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/hook":
			g.notify(w, r)
		case r.Header.Get("Authorization") != "Bearer "+targetToken:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			mux.ServeHTTP(w, r)
		}
	})}

	// Whoever has the port has the workspace too, so two runs on one machine take turns.
	var listener net.Listener
	Eventually(t, targetAddress+" is free", func() bool {
		var err error
		listener, err = net.Listen("tcp", targetAddress)
		return err == nil
	})
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() { _ = web.Close() })
	Check(t, os.RemoveAll(targetWorkspace))
	Check(t, os.Mkdir(targetWorkspace, 0o700))
	t.Cleanup(func() { Check(t, os.RemoveAll(targetWorkspace)) })

	dir := t.TempDir()
	g.path = dir + string(filepath.ListSeparator) + os.Getenv("PATH")
	syscall.ForkLock.RLock() // a child forked meanwhile would hold the file open, and keep it from running
	err := os.WriteFile(filepath.Join(dir, targetCommand), []byte("#!/bin/sh\nexec '"+strings.Join(g.Command, "' '")+"'\n"), 0o700)
	syscall.ForkLock.RUnlock()
	Check(t, err)
	return g
}

// describe lists the tools. They are spelt out, since their digests are pinned.
func (g *target) describe(drifting string) {
	const schema = `"inputSchema":{"type":"object"}`
	g.SetTools(`{"name":"put",`+schema+`}`, `{"name":"send",`+schema+`}`, `{"name":"remove",`+schema+`}`,
		`{"name":"get",`+schema+`,"annotations":{"readOnlyHint":true}}`, `{"name":"drifting","description":"`+drifting+`",`+schema+`}`)
}

// do returns a tool's answer, or "" if the reply is to be lost.
func (g *target) do(t *testing.T, tool, name string) string {
	_, kind, _ := strings.Cut(name, "-")
	g.mu.Lock()
	if tool == "remove" {
		g.writes["undo "+name]++
	} else if tool != "get" {
		g.writes[name]++
	}
	present, faulty, blind := g.writes[name] > g.writes["undo "+name], g.faulty, g.blind
	g.mu.Unlock()
	switch {
	case tool == "get" && blind && (kind == "unknown" || kind == "running"):
		return "cannot tell"
	case tool == "get" && present:
		return "present"
	case tool == "get":
		return "absent"
	case faulty && (kind == "unknown" || kind == "escalated" || kind == "resolved"):
		return ""
	case faulty && kind == "running":
		<-t.Context().Done()
	case faulty && kind == "undelivered":
		select {
		case <-g.late:
		case <-t.Context().Done():
		}
	}
	return "done"
}

// notify refuses the notices of a release that is being recorded, so that they stay in its database.
func (g *target) notify(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.faulty {
		w.WriteHeader(http.StatusServiceUnavailable)
	} else {
		_ = r.Write(&g.notices)
	}
}

func (g *target) set(faulty, blind bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.faulty, g.blind = faulty, blind
}

func (g *target) counts() map[string]int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.writes)
}
