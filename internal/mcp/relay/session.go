package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/secret"
)

// An exchange is one request from a host, and the way back to it.
type exchange struct {
	*jsonrpc.Message
	gate Gate
	// header is nil on stdio.
	header http.Header
	// wait bounds how long a write keeps the host waiting.
	wait time.Duration
	// arrived is when it came, and order its place among the session's events.
	arrived time.Time
	order   int64
	// related takes the server's messages about the request. Once it has been answered, progress is not among them.
	related func(*jsonrpc.Message)
	// respond returns once the response is written out.
	respond func(response) error

	// cancel ends the context under which the request is served.
	cancel context.CancelCauseFunc
	// writing keeps progress from following the response. over says that no more may be sent.
	writing sync.Mutex
	over    bool
	// hasTask says that the response is a task, whose progress goes on.
	hasTask atomic.Bool
}

// send writes the response out.
func (x *exchange) send(r response) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	x.over = true
	return x.respond(r)
}

// A response has a status and header only if an HTTP server gave them, or Writ has a reason of its own.
type response struct {
	raw    []byte
	status int
	header http.Header
	// masked says that it needs no more masking.
	masked bool
}

// A session is one host's conversation with the server. Hosts that keep no session share one.
type session struct {
	*Relay
	// owner is the caller, if the relay has several.
	owner string
	// name is what the gateway knows the session by. It is no secret.
	name    string
	sources []Source
	conn    *upstream.Conn
	// toHost takes the server's messages that belong to no request.
	toHost func(*jsonrpc.Message)
	host   atomic.Pointer[host]
	roots  roots
	tools  catalog
	// masker is the gateway's, as last heard.
	masker atomic.Pointer[secret.Masker]

	// attended ends when the host has gone. No write starts to wait, and none counts as delivered, after that.
	attended context.Context
	unattend context.CancelFunc
	leftAt   atomic.Pointer[time.Time]
	// life ends when even writes are given up.
	life context.Context
	end  context.CancelFunc
	// sending ends just before, so that writes which are cut short can still say so.
	sending  context.Context
	cutShort context.CancelFunc
	// events orders the arrivals of requests and their answers.
	events *atomic.Int64
	// work counts the requests being served, and the writes that outlive them.
	work sync.WaitGroup

	mu sync.Mutex
	// open holds the requests that a cancellation can name, by id.
	open map[string][]*exchange
	// newest holds the last of each kind of identical call, and answered the requests for writes that have had their response, by id.
	newest   recent[callKey, *turn]
	answered recent[string, answered]
	// forms holds those that the host is showing, by runId.
	forms map[string]*form
	// unions holds, on the relay of all servers, one for each kind of host.
	unions map[string]*union
}

func (r *Relay) newSession(owner, name string, toHost func(*jsonrpc.Message), exited func(error)) *session {
	s := &session{Relay: r, owner: owner, name: name, sources: r.sources, toHost: toHost, open: map[string][]*exchange{}, forms: map[string]*form{}}
	s.events = new(atomic.Int64)
	s.life, s.end = context.WithCancel(context.Background())
	s.attended, s.unattend = context.WithCancel(s.life)
	s.sending, s.cutShort = context.WithCancel(s.life)
	if r.target.ID != "" {
		s.sources = []Source{serverSource{s}}
	}
	options := r.options
	options.Owner, options.Unsolicited, options.Exited = owner, s.fromServer(s.masked(toHost)), exited
	s.conn = upstream.Dial(r.endpoint, options)
	return s
}

func (s *session) hangUp() {
	s.leftAt.CompareAndSwap(nil, new(time.Now()))
	s.unattend()
	for _, m := range s.members() {
		m.hangUp()
	}
}

// hasDeserted reports whether the host has left while a request was open. A script
// that pipes its requests in leaves at once, and still wants them carried out.
func (s *session) hasDeserted(x *exchange) bool {
	left := s.leftAt.Load()
	return left != nil && left.Sub(x.arrived) > scriptsPause
}

const scriptsPause = 100 * time.Millisecond

// fromServer returns pass, with a look at each message first.
func (s *session) fromServer(pass func(*jsonrpc.Message)) func(*jsonrpc.Message) {
	return func(m *jsonrpc.Message) {
		switch {
		case m.Method == "notifications/tools/list_changed":
			s.tools.expire()
		case m.Method == "roots/list" && s.hideRoots:
			s.conn.Answer(jsonrpc.Errorf(m.ID, jsonrpc.CodeMethodNotFound, "the gateway gives this server no roots").Response())
			return
		case m.Method == "roots/list":
			s.roots.asked(m.ID)
		}
		pass(m)
	}
}

// begin makes a request known to cancellations, and returns the function that serves it.
func (s *session) begin(ctx context.Context, x *exchange) (serve func()) {
	ctx, x.cancel = context.WithCancelCause(ctx)
	if x.arrived.IsZero() {
		x.arrived = time.Now()
	}
	if x.order == 0 {
		x.order = s.events.Add(1)
	}
	toHost, respond := s.fromServer(s.masked(x.related)), x.respond
	x.respond = func(r response) error {
		if !r.masked {
			r.raw = s.mask(r.raw)
		}
		return respond(r)
	}
	x.related = func(m *jsonrpc.Message) {
		if m.Method == protocol.Progress {
			x.writing.Lock()
			defer x.writing.Unlock()
			if !x.hasTask.Load() && (x.over || ctx.Err() != nil) {
				return
			}
		}
		toHost(m)
	}
	id := string(x.ID)
	s.work.Add(1)
	s.mu.Lock()
	s.open[id] = append(s.open[id], x)
	s.answered.remove(id)
	s.mu.Unlock()
	return func() {
		defer s.work.Done()
		s.serve(ctx, x)
		x.cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open[id] = slices.DeleteFunc(s.open[id], func(other *exchange) bool { return other == x })
		if len(s.open[id]) == 0 {
			delete(s.open, id)
		}
	}
}

// passed lists the requests that change nothing outside the session, and need no decision.
var passed = []string{
	"initialize", "server/discover", "ping", "logging/setLevel", "completion/complete",
	"prompts/list", "resources/list", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
	"subscriptions/listen",
}

func (s *session) serve(ctx context.Context, x *exchange) {
	if err := jsonrpc.CheckCase(x.Params, "name", "uri", "arguments", "_meta", "cursor", "task", "taskId", "inputResponses", "requestState"); err != nil {
		x.refuse(jsonrpc.CodeInvalidParams, "%v", err)
		return
	}
	if s.connectors != nil {
		s.serveAll(ctx, x)
		return
	}
	if err := s.learnMasker(ctx, x); err != nil {
		(&call{Request: &Request{x: x}}).fail(ctx, err)
		return
	}
	if s.hideRoots {
		x.Message = withoutRoots(x.Message)
	}
	switch {
	case x.Method == "tools/list":
		s.listTools(ctx, x)
	case x.Method == "tools/call", x.Method == "resources/read", x.Method == "prompts/get":
		s.govern(ctx, x)
	case x.Method == "tasks/list":
		s.listTasks(ctx, x)
	case slices.Contains([]string{"tasks/get", "tasks/result", "tasks/update", "tasks/cancel"}, x.Method):
		s.askTask(ctx, x)
	case slices.Contains(passed, x.Method):
		s.pass(ctx, x)
	default:
		x.refuseMethod()
	}
}

func (x *exchange) refuseMethod() {
	x.refuse(jsonrpc.CodeMethodNotFound, "Writ does not know the method %.100q, so it cannot govern it", x.Method)
}

func (x *exchange) request() upstream.Request {
	return upstream.Request{Message: x.Message, Revision: x.header.Get(protocol.HeaderRevision), Related: x.related, Repeatable: true}
}

func (s *session) pass(ctx context.Context, x *exchange) {
	reply, err := s.conn.Call(upstream.Browsing(ctx), x.request())
	if err == nil && x.Method == "initialize" {
		s.host.Store(greeter(x.Message, reply))
	}
	if err == nil && x.Method == "tools/call" {
		x.logUnknownTool(ctx, reply)
	}
	x.forward(ctx, reply, err)
}

var notifications = []string{"notifications/initialized", protocol.Progress, "notifications/roots/list_changed", "notifications/tasks/status"}

// accept takes a notification or a response from the host. It returns why one is not passed on.
func (s *session) accept(ctx context.Context, m *jsonrpc.Message, revision string) error {
	switch {
	case m.Method == "notifications/cancelled":
		// Among hosts that share a session an id names nothing, unless a pipe has made it. They cancel by hanging up.
		if s.owner == "" || s.host.Load() != nil || upstream.IsUnique(m.Params.Get("requestId")) {
			s.cancelled(m)
		}
		return nil
	case s.connectors != nil && (m.Method == "" || slices.Contains(notifications, m.Method)):
		return s.acceptForAll(ctx, m)
	case m.Method == "" && s.takeReply(m):
		return nil
	case m.Method == "" && s.hideRoots && mentionsRoots(m.Fields.Get("result")):
		return jsonrpc.Errorf(nil, jsonrpc.CodeInvalidRequest, "this server takes no roots")
	case m.Method == "":
		if ours := s.roots.answered(m, s.endpoint); ours {
			return nil
		}
	case !slices.Contains(notifications, m.Method):
		return jsonrpc.Errorf(nil, jsonrpc.CodeMethodNotFound, "Writ does not know the notification %.100q; a request needs an id", m.Method)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return s.conn.Send(ctx, m, revision)
}

// cancelled stops a read. A write runs on, and its outcome is kept for the call's repeat, however long ago that was written out.
func (s *session) cancelled(notice *jsonrpc.Message) {
	id := string(notice.Params.Get("requestId"))
	s.mu.Lock()
	for _, x := range s.open[id] {
		x.cancel(&upstream.Cancellation{Notice: notice})
	}
	late := s.answered.get(id)
	s.answered.remove(id)
	s.mu.Unlock()
	if late.turn != nil {
		s.takeBack(late.gate, late.turn)
	}
	for _, m := range s.members() {
		m.cancelled(notice)
	}
}

func wasCancelled(ctx context.Context) bool {
	_, cancelled := errors.AsType[*upstream.Cancellation](context.Cause(ctx))
	return cancelled
}

// lastReports is how long the writes that are given up get to say so.
const lastReports = 2 * time.Second

// close lets writes finish until ctx ends, and then ends the server's side.
func (s *session) close(ctx context.Context) {
	s.hangUp()
	var closing sync.WaitGroup
	defer closing.Wait()
	for _, m := range s.members() {
		closing.Go(func() { m.close(ctx) })
	}
	finished := await.Group(ctx, &s.work)
	s.conn.Close()
	s.cutShort()
	if !finished {
		brief, cancel := context.WithTimeout(context.Background(), lastReports)
		defer cancel()
		await.Group(brief, &s.work)
	}
	s.end()
}

func sessionName() string { return strings.ToLower(rand.Text()[:16]) }
