package relay

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/rawjson"
)

// roots follows what the host has told the server to work on, which is part of what the server points at.
type roots struct {
	mu sync.Mutex
	// question is the id of the server's open request, and answer is closed when the host has answered it.
	question jsontext.Value
	answer   chan struct{}
	// own is the id of the request that Writ has made, if the server had made none.
	own     jsontext.Value
	uris    []string
	changed func()
}

// onChange has changed called when the host next gives its roots.
func (r *roots) onChange(changed func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = changed
}

func (r *roots) asked(id jsontext.Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.question == nil {
		r.answer = make(chan struct{})
	}
	r.question = id
}

// learn asks a host for its roots before its first write, unless the server has.
// If they came later, that write's repeat would be taken for another project's.
func (r *roots) learn(h *host, toHost func(*jsonrpc.Message)) {
	capabilities, _ := rawjson.ParseObject(h.capabilities) // as in profile
	r.mu.Lock()
	asks := r.answer == nil && capabilities.Get("roots") != nil && !protocol.IsStateless(h.Revision)
	if asks {
		r.own = upstream.NewID()
		r.question, r.answer = r.own, make(chan struct{})
	}
	id := r.own
	r.mu.Unlock()
	if asks {
		toHost(jsonrpc.NewRequest(id, "roots/list", nil))
	}
}

// answered reports whether m answers Writ's own request.
func (r *roots) answered(m *jsonrpc.Message, server upstream.Endpoint) (ours bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Any answer that lists roots counts, so that none reaches the server unseen.
	if result := m.Fields.Object("result"); result.Get("roots") != nil {
		r.uris = nil
		for _, item := range result.Items("roots") {
			root, _ := rawjson.ParseObject(item) // what is no root has no uri
			r.uris = append(r.uris, root.Text("uri"))
		}
		if server.WorksIn(r.uris) {
			r.uris = nil // so a host that sends them is like one that does not
		}
		if r.changed != nil {
			r.changed()
		}
	}
	if r.question != nil && bytes.Equal(r.question, m.ID) {
		r.question = nil
		close(r.answer)
	}
	return r.own != nil && bytes.Equal(r.own, m.ID)
}

// current returns the roots. If the host is about to give them, it waits a moment.
func (r *roots) current(ctx context.Context) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if answer := r.answer; r.question != nil {
		r.mu.Unlock()
		brief, cancel := context.WithTimeout(ctx, 2*time.Second)
		answered := await.Done(brief, answer)
		cancel()
		r.mu.Lock()
		if !answered && ctx.Err() == nil && r.question != nil {
			r.question = nil // a host that does not answer holds up one call, and not all
			close(r.answer)
		}
	}
	return r.uris
}

// withoutRoots empties the lists of roots among a request's answers to the server.
func withoutRoots(m *jsonrpc.Message) *jsonrpc.Message {
	given := m.Params.Get("inputResponses")
	if given.Kind() != '{' {
		return m
	}
	answers := m.Params.Object("inputResponses") // if a name is repeated, none is kept
	for n, answer := range answers {
		if mentionsRoots(answer.Value) {
			answers[n].Value = jsontext.Value(`{"roots":[]}`)
		}
	}
	return m.WithParam("inputResponses", answers.JSON())
}

// mentionsRoots reports whether any decoder could find a list of roots in an answer.
func mentionsRoots(answer jsontext.Value) bool {
	fields, err := rawjson.ParseObject(answer)
	return err != nil && answer.Kind() == '{' || slices.ContainsFunc(fields, func(field rawjson.Member) bool { return strings.EqualFold(field.Name, "roots") })
}
