package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/rawjson"
)

// A Directory is a gate that also says which hosted servers its caller may use.
type Directory interface {
	Gate
	// Servers returns the relays of those, by name, and the names of all the tenant's servers.
	Servers() (usable []*Relay, names []string)
	// Denies reports whether a rule denies the caller all use of a server. It is asked about a call, and logs such a denial.
	Denies(server string) bool
	// Edition changes whenever the servers, the operations or the verdict on a tool may have. It is cheap.
	Edition() string
}

// ForAll returns the relay that serves, as one server, the connectors' tools and every server of a [Directory], which each visit's gate must be.
func ForAll(log *slog.Logger, connectors Source) *Relay {
	return &Relay{options: upstream.Options{Log: log}, connectors: ForSources(nil, log, connectors)}
}

// A union is one kind of host's conversation with all servers. It governs nothing itself: it merges
// the lists of its members, and hands each other request to the one that it is for.
type union struct {
	session *session
	host    *host
	// life ends with the session's attendance, or when the union has to make room.
	life context.Context
	end  context.CancelFunc
	// greeted is closed once the host may be sent requests.
	greeted   chan struct{}
	greetOnce sync.Once
	// connectors is the member whose tools are no server's.
	connectors *member
	// visits counts the requests being served. The session's lock guards it.
	visits int

	mu sync.Mutex
	// directory is that of the last request, and roster what that has said at askedAt.
	directory Directory
	roster    *roster
	askedAt   time.Time
	// shown is what the host has last been given or told of, and nil until it has listed or listens.
	shown *offer
	// stirred says that a member's list has come or failed since the last look.
	stirred bool
	// questions holds the members' requests to the host, by the id under which they were sent.
	questions recent[string, question]
	// links holds the member whose result has last linked to a resource.
	links         recent[string, *member]
	listeners     []*listener
	subscriptions map[string]*subscription
	logLevel      jsontext.Value
}

// A roster is the members under one edition. It does not change.
type roster struct {
	edition string
	members []*member
	// connectorTools are the definitions of the connectors' tools.
	connectorTools []jsontext.Value
	naming
}

const (
	// maxUnions bounds the kinds of stateless host that one caller has at a time.
	maxUnions = 32
	// greetingWait is how long a handshake waits for the servers' instructions.
	greetingWait = 2 * time.Second
	// leavingGrace is how long the writes to a server that the caller has lost get to finish.
	leavingGrace = 5 * time.Minute
)

// enterUnion returns the union for a host, or nil if there is no room. The caller must leave it.
func (s *session) enterUnion(h *host, d Directory) *union {
	kind := h.Revision + " " + h.name + " " + string(h.capabilities)
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, u := range s.unions {
		if s.unions[kind] == nil && len(s.unions) == maxUnions && u.visits == 0 {
			delete(s.unions, other)
			u.end()
			for _, m := range u.members() {
				u.dismiss(m)
			}
		}
	}
	u := s.unions[kind]
	if u == nil && len(s.unions) < maxUnions {
		if s.unions == nil {
			s.unions = map[string]*union{}
		}
		u = s.newUnion(h, d)
		s.unions[kind] = u
	}
	if u != nil {
		u.visits++
	}
	return u
}

func (s *session) leaveUnion(u *union) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u.visits--
}

func (s *session) newUnion(h *host, d Directory) *union {
	u := &union{session: s, host: h, directory: d, roster: &roster{}, greeted: make(chan struct{}), subscriptions: map[string]*subscription{}}
	u.life, u.end = context.WithCancel(s.attended)
	u.connectors = u.newMember(s.connectors)
	u.connectors.host.Store(h)
	u.connectors.greeting.Store(&greeting{host: h})
	s.work.Go(u.watch)
	return u
}

func (s *session) allUnions() []*union {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.unions))
}

// members returns those of all the session's unions.
func (s *session) members() (all []*member) {
	for _, u := range s.allUnions() {
		all = append(all, u.members()...)
	}
	return all
}

func (u *union) members() []*member {
	u.mu.Lock()
	defer u.mu.Unlock()
	return append(slices.Clone(u.roster.members), u.connectors)
}

func (u *union) with(change func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
}

func (u *union) isStateless() bool { return protocol.IsStateless(u.host.Revision) }

// rosterOf returns the members that a caller has now. A new member has reached no server yet.
// A person's login makes another server of it under the same edition, so a roster does not last. asked says that a host waits for it.
func (u *union) rosterOf(ctx context.Context, d Directory, asked bool) (*roster, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	r := &roster{edition: d.Edition()}
	sameEdition := r.edition == u.roster.edition
	age, whole := time.Since(u.askedAt), !slices.ContainsFunc(u.roster.members, func(m *member) bool { return m.failure() != nil })
	if sameEdition && (asked && whole && age < time.Second || !asked && (whole || age < recheckInterval)) {
		return u.roster, nil
	}
	if u.life.Err() != nil {
		return nil, errors.New("the session has ended")
	}
	relays, names := d.Servers()
	u.askedAt = time.Now()
	if sameEdition && slices.EqualFunc(u.roster.members, relays, func(m *member, r *Relay) bool { return m.Relay == r }) {
		return u.roster, nil
	}
	page, err := u.connectors.sources[0].List(ctx, &Request{Owner: u.session.owner, gate: d, host: u.host}, nil)
	if err != nil {
		return nil, err
	}
	r.connectorTools = page.Items("tools")
	r.naming = newNaming(names, r.connectorTools)
	former := map[*Relay]*member{}
	for _, m := range u.roster.members {
		former[m.Relay] = m
	}
	for _, relay := range relays {
		m := former[relay]
		if delete(former, relay); m == nil {
			m = u.newMember(relay)
		}
		r.members = append(r.members, m)
	}
	for _, m := range former {
		u.dismiss(m)
	}
	u.roster, u.stirred = r, true
	return r, nil
}

// dismiss ends a member once its writes have finished.
func (u *union) dismiss(m *member) {
	u.session.work.Go(func() {
		ctx, cancel := context.WithTimeout(u.session.sending, leavingGrace)
		defer cancel()
		m.hangUp()
		defer context.AfterFunc(ctx, m.conn.Close)()
		m.handing.Lock() // for good
		m.close(ctx)
	})
}

// A routing is one request to a union, with the members that its caller has.
type routing struct {
	*union
	*roster
	x *exchange
}

// serveAll is [session.serve] on the relay of all servers.
func (s *session) serveAll(ctx context.Context, x *exchange) {
	h, d := s.hostOf(x), x.gate.(Directory)
	switch stateless := protocol.IsStateless(h.Revision); {
	case stateless && h.Revision != protocol.StatelessRevision:
		x.refuseRevision(h.Revision)
		return
	case !stateless && x.Method == "initialize":
		h = newcomer(x.Message)
		s.host.Store(h)
	}
	u := s.enterUnion(h, d)
	if u == nil {
		x.refuse(jsonrpc.CodeInternal, "this caller has %d kinds of host at work already", maxUnions)
		return
	}
	defer s.leaveUnion(u)
	if x.Method != "initialize" {
		u.greet()
	}
	u.with(func() { u.directory = d })
	r, err := u.rosterOf(ctx, d, true)
	if err != nil {
		x.refuse(jsonrpc.CodeInternal, "%v", err)
		return
	}
	routing{u, r, x}.serve(ctx)
}

func (u *union) greet() { u.greetOnce.Do(func() { close(u.greeted) }) }

func (v routing) serve(ctx context.Context) {
	method := v.x.Method
	if v.isStateless() && slices.Contains(sessionMethods, method) || !v.isStateless() && slices.Contains(statelessMethods, method) {
		v.x.refuse(jsonrpc.CodeMethodNotFound, "this revision of MCP has no method %s", method)
		return
	}
	switch method {
	case "initialize", "server/discover":
		v.introduce(ctx)
	case "ping":
		v.reply(ctx, nil)
	case "logging/setLevel":
		v.setLogLevel(ctx)
	case "tools/list":
		v.listTools(ctx)
	case "tools/call":
		v.callTool(ctx)
	case "prompts/list", "resources/list", "resources/templates/list", "tasks/list":
		v.list(ctx)
	case "prompts/get":
		v.getPrompt(ctx)
	case "resources/read":
		v.readResource(ctx)
	case "completion/complete":
		v.complete(ctx)
	case "resources/subscribe", "resources/unsubscribe":
		v.changeSubscription(ctx)
	case "subscriptions/listen":
		v.listen(ctx)
	case "tasks/get", "tasks/result", "tasks/update", "tasks/cancel":
		v.askTask(ctx)
	default:
		v.x.refuseMethod()
	}
}

// Each era has methods that the other lacks.
var (
	sessionMethods   = []string{"initialize", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}
	statelessMethods = []string{"server/discover", "subscriptions/listen"}
)

func newcomer(initialize *jsonrpc.Message) *host {
	h := greeter(initialize, &upstream.Reply{Message: &jsonrpc.Message{}})
	if h.Revision = initialize.Params.Text("protocolVersion"); !slices.Contains(protocol.SessionRevisions, h.Revision) {
		h.Revision = protocol.LastSessionRevision
	}
	return h
}

func allRevisions() jsontext.Value {
	revisions := []jsontext.Value{rawjson.Quote(protocol.StatelessRevision)}
	for _, revision := range slices.Backward(protocol.SessionRevisions) {
		revisions = append(revisions, rawjson.Quote(revision))
	}
	return rawjson.Array(revisions...)
}

func (x *exchange) refuseRevision(revision string) {
	fault, _ := rawjson.ParseObject(jsonrpc.Errorf(nil, protocol.CodeUnsupportedRevision, "Writ does not speak the revision %.40q", revision).Object())
	data := rawjson.Object{}.With("supported", allRevisions()).With("requested", rawjson.Quote(revision))
	_ = x.send(response{raw: jsonrpc.Failure(x.ID, fault.With("data", data.JSON()).JSON())}) // the host may have gone
}

// Any server may come to have any of these, so all are declared.
const (
	commonCapabilities    = `"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}`
	sessionCapabilities   = `{` + commonCapabilities + `,"tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}}`
	statelessCapabilities = `{` + commonCapabilities + `,"extensions":{"io.modelcontextprotocol/tasks":{}}}`
)

// introduce answers the handshake of either era, with the instructions of the servers that are quick to give theirs.
func (v routing) introduce(ctx context.Context) {
	brief, cancel := context.WithTimeout(ctx, greetingWait)
	defer cancel()
	v.refresh(brief, v.x.gate)
	var instructions []string
	for _, m := range v.roster.members {
		if g := m.greeting.Load(); g != nil && g.instructions != "" {
			instructions = append(instructions, fmt.Sprintf("# The tools whose names begin with %s\n\n%s", prefixOf(m.target.Name), g.instructions))
		}
	}
	var result rawjson.Object
	if instructions != nil {
		result = result.With("instructions", rawjson.Quote(strings.Join(instructions, "\n\n")))
	}
	if v.isStateless() {
		meta := rawjson.Object{}.With(protocol.MetaServer, protocol.Self())
		v.reply(ctx, v.uncached(result).With("supportedVersions", allRevisions()).With("capabilities", jsontext.Value(statelessCapabilities)).With("_meta", meta.JSON()))
		return
	}
	v.reply(ctx, result.With("protocolVersion", rawjson.Quote(v.host.Revision)).With("capabilities", jsontext.Value(sessionCapabilities)).With("serverInfo", protocol.Self()))
}

// uncached tells a stateless host that a result is its caller's own, and may change at any time.
func (u *union) uncached(result rawjson.Object) rawjson.Object {
	if !u.isStateless() {
		return result
	}
	return result.With("ttlMs", jsontext.Value("0")).With("cacheScope", rawjson.Quote("private"))
}

// refusal returns Writ's own word on a request, in a form that the host accepts for it.
func (u *union) refusal(x *exchange, text string) response {
	r := &Request{host: u.host, x: x}
	if x.Method == "tools/call" {
		r.EffectType = action.ToolCall
	}
	return (&call{Request: r}).own(text)
}

func (v routing) reply(ctx context.Context, result rawjson.Object) {
	v.x.say(ctx, response{raw: jsonrpc.Result(v.x.ID, v.host.complete(result).JSON()), status: http.StatusOK})
}

// refresh brings the members' lists up to date, and waits for those that are worth it.
func (v routing) refresh(ctx context.Context, gate Gate) {
	var fetches []*fetch
	for _, m := range v.roster.members {
		if f := m.refresh(gate, true); f != nil {
			fetches = append(fetches, f)
		}
	}
	for _, f := range fetches {
		waiting, stop := context.WithDeadline(ctx, f.awaitedUntil)
		await.Done(waiting, f.done)
		stop()
	}
}

func (v routing) setLogLevel(ctx context.Context) {
	v.with(func() { v.logLevel = v.x.Params.Get("level").Clone() })
	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	var telling sync.WaitGroup
	for _, m := range v.roster.members {
		telling.Go(func() { m.setLogLevel(brief, m.greeting.Load()) })
	}
	await.Group(brief, &telling)
	v.reply(ctx, nil)
}

// askTask hands a request to the member that has made the task.
func (v routing) askTask(ctx context.Context) {
	id := v.x.Params.Text("taskId")
	switch makers := slices.DeleteFunc(slices.Clone(v.roster.members), func(m *member) bool { return m.task(id) == nil }); len(makers) {
	case 0:
		v.x.refuse(jsonrpc.CodeInvalidParams, "this caller has no such task")
	case 1:
		makers[0].hand(ctx, v.x, v.x.Message, nil)
	default:
		v.x.refuse(jsonrpc.CodeInvalidParams, "two servers have given a task this id; ask at /mcp/servers/NAME")
	}
}
