package relay

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/x/await"
)

const (
	// writeTimeout keeps a host that has stopped reading from holding up the server's output.
	writeTimeout      = 30 * time.Second
	keepAliveInterval = 25 * time.Second
	maxBacklog        = 64
)

// A stream is one HTTP response. It is plain JSON, unless the server has something to say before its answer.
type stream struct {
	// method is that of the request, or "" for a GET.
	method    string
	canStream bool
	// admitted is nil unless the stream only listens. See [listening].
	admitted func() bool

	mu      sync.Mutex
	w       http.ResponseWriter // nil once the response is over
	started bool
}

var errStreamOver = errors.New("the response is over")

// event sends a message ahead of the answer. With no data it only keeps the stream open.
func (s *stream) event(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.eventLocked(data)
}

func (s *stream) eventLocked(data []byte) error {
	if s.w == nil || !s.canStream || s.admitted != nil && !s.admitted() {
		return errStreamOver
	}
	if !s.started {
		s.started = true
		sse.Start(s.w)
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // every real connection has one
	return errors.Join(sse.Write(s.w, data), control.SetWriteDeadline(time.Time{}))
}

func (s *stream) finish(r response) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() { s.w = nil }()
	if s.started || s.w == nil {
		return s.eventLocked(r.raw)
	}
	return writeJSON(s.w, r)
}

func (s *stream) keepAlive(ctx context.Context) {
	for await.Sleep(ctx, keepAliveInterval) && s.event(nil) == nil {
	}
}

// streams are the open responses of one session, among which the server's own messages must find their way.
type streams struct {
	// shared says that the session may have several hosts.
	shared bool

	mu     sync.Mutex
	active []*stream
	// backlog holds what the server has said while there was no way to the host.
	backlog []*jsonrpc.Message
	// drains counts the listeners that have taken the backlog. It changes under mu.
	drains atomic.Int64
}

func (ss *streams) open(w http.ResponseWriter, request *jsonrpc.Message, canStream bool, admitted func() bool) *stream {
	s := &stream{w: w, method: request.Method, canStream: canStream, admitted: admitted}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.active = append(ss.active, s)
	return s
}

func (ss *streams) close(s *stream) {
	ss.mu.Lock()
	ss.active = slices.DeleteFunc(ss.active, func(other *stream) bool { return other == s })
	ss.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	// A request that was cancelled gets no answer, and an empty stream says so.
	if s.w != nil && !s.started {
		sse.Start(s.w)
	}
	s.w = nil
}

// listen serves a GET, until ctx ends.
func (ss *streams) listen(ctx context.Context, w http.ResponseWriter, admitted func() bool) {
	s := ss.open(w, &jsonrpc.Message{}, true, admitted)
	defer ss.close(s)
	_ = s.event(nil) // it sends the headers; a failure shows in keepAlive
	ss.mu.Lock()
	backlog := ss.backlog
	ss.backlog = nil
	ss.drains.Add(1)
	ss.mu.Unlock()
	for _, m := range backlog {
		ss.send(m, s)
	}
	s.keepAlive(ctx)
}

// send passes a server's message on, by the stream of the request that it is about if that is known and open.
func (ss *streams) send(m *jsonrpc.Message, about *stream) {
	if about != nil && (about.event(m.Raw) == nil || ss.shared) {
		return
	}
	for {
		drains := ss.drains.Load()
		for _, s := range ss.candidates(m) {
			if s.event(m.Raw) == nil {
				return
			}
		}
		if ss.shared || ss.keep(m, drains) {
			return
		}
	}
}

// keep leaves a message for the next listener. It refuses if one has come since drains was read, for that one will not look again.
func (ss *streams) keep(m *jsonrpc.Message, drains int64) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.drains.Load() != drains {
		return false
	}
	if len(ss.backlog) < maxBacklog {
		ss.backlog = append(ss.backlog, m)
	}
	return true
}

// candidates returns the streams that could carry a message, the likeliest first. A child does not
// say which request a log line or a question belongs to, but it is most likely the newest.
func (ss *streams) candidates(m *jsonrpc.Message) []*stream {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	var requests, listeners []*stream
	for _, s := range slices.Backward(ss.active) {
		if s.method == "" {
			listeners = append(listeners, s)
		} else if s.method != "subscriptions/listen" {
			requests = append(requests, s)
		}
	}
	announcement := strings.HasSuffix(m.Method, "/list_changed") || m.Method == "notifications/resources/updated"
	switch {
	case ss.shared && (announcement || len(requests) != 1):
		return nil // it might reach a host that did not ask for it
	case announcement:
		return append(listeners, requests...)
	default:
		return append(requests, listeners...)
	}
}
