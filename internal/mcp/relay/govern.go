package relay

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/toolset"
)

// A call is a request that the gateway must decide.
type call struct {
	*exchange
	action.CallRequest
	host       *host
	key        callKey
	definition jsontext.Value // the tool's, if it is a tool that is called
	// product is what the server called itself in its list, as a stateless one does.
	product  string
	deadline time.Time
	// joined says that the call repeats an earlier one.
	joined bool
	// attempted says that it has been sent.
	attempted bool
	// unsure says that it may have been, if the gateway's answer is missing.
	unsure bool
}

// govern is the path of a call: check the tool, ask the gateway, and run, wait or answer as it says.
func (s *session) govern(ctx context.Context, x *exchange) {
	ctx = toolset.ContinueTrace(ctx, x.Meta.Text(toolset.TraceKey))
	c, err := s.newCall(x)
	if err != nil {
		c.fail(ctx, err)
		return
	}
	for last := action.Proposed; ; {
		ruling, err := s.ask(ctx, c)
		if err != nil {
			c.unsure = s.GatewaySends
			c.fail(ctx, err)
			return
		}
		c.RunID, c.joined = ruling.RunID, c.joined || ruling.Joined
		c.attempted = c.attempted || s.GatewaySends && ruling.State != action.AwaitingApproval && ruling.State != action.Admitted
		switch {
		case ruling.Proceed && ruling.RunID == "":
			reply, err := s.conn.Call(ctx, c.request())
			if id := upstream.TaskID(reply); id != "" {
				s.remember(id, &task{origin: c.origin()})
			}
			x.forward(ctx, reply, err)
			return
		case ruling.Proceed:
			if answered := s.run(ctx, c, ruling); answered {
				return
			}
			continue // its reply was lost, and the gateway may be able to find out
		case ruling.State.Settled():
			s.deliver(ctx, c.exchange, c.key, c.RunID, c.outcome(ruling))
			return
		case ruling.State != action.Escalated:
			s.awaitChange(ctx, c, last == ruling.State)
		}
		// A write starts only while its call waits, so the waiting ends when the host goes.
		if last = ruling.State; last == action.Escalated || cmp.Or(ctx.Err(), s.attended.Err()) != nil || !time.Now().Before(c.deadline) {
			c.say(ctx, c.pending(ruling))
			return
		}
	}
}

// awaitChange returns when it is worth asking about a call again, or nobody waits for it any more.
func (s *session) awaitChange(ctx context.Context, c *call, unchanged bool) {
	waiting, stop := context.WithDeadline(ctx, c.deadline)
	defer stop()
	defer context.AfterFunc(s.attended, stop)()
	// A gateway that is stopping answers at once, and must not be asked in a tight loop.
	if unchanged {
		await.Sleep(waiting, 100*time.Millisecond)
	}
	_ = c.gate.Await(waiting, c.RunID, time.Until(c.deadline)) // the next question shows any trouble
}

func (s *session) newCall(x *exchange) (*call, error) {
	c := &call{exchange: x, host: s.hostOf(x), deadline: time.Now().Add(x.wait)}
	c.Host, c.Tool = c.host.label(), x.Method
	switch x.Method {
	case "tools/call":
		c.EffectType, c.Tool, c.Args = action.ToolCall, x.Params.Text("name"), x.Params.Get("arguments")
	case "prompts/get":
		c.EffectType = action.PromptGet
		c.Args = rawjson.Object{}.With("name", x.Params.Get("name")).With("arguments", x.Params.Get("arguments")).JSON()
	default:
		c.EffectType, c.Args = action.ResourceRead, rawjson.Object{}.With("uri", x.Params.Get("uri")).JSON()
	}
	if c.Args == nil || c.Args.Kind() == 'n' {
		c.Args = jsontext.Value("{}")
	}
	// In a request to the gateway the arguments are one level down.
	if err := rawjson.Check(rawjson.Object{{Name: "arguments", Value: c.Args}}.JSON()); err != nil {
		return c, err
	}
	c.Args, c.key = c.Args.Clone(), keyOf(&c.CallRequest)

	if answers, state := x.Params.Get("inputResponses"), x.Params.Get("requestState"); answers != nil || state != nil {
		c.RequestState, c.Answer = action.Sum(x.Params.Text("requestState")), action.Sum(string(answers), string(state))
	}
	return c, nil
}

func (c *call) request() upstream.Request {
	r := c.exchange.request()
	r.Definition = c.definition
	return r
}

// deliver writes out an action's outcome, and tells the gateway if that counts as delivered.
// In that order, a crash in between makes the next identical call a repeat, and never a second write.
func (s *session) deliver(ctx context.Context, x *exchange, key callKey, runID string, r response) {
	x.delivery.Lock()
	defer x.delivery.Unlock()
	defer s.hold(key)()
	attended := s.attended.Err() == nil
	if ctx.Err() != nil || x.respond(r) != nil || wasCancelled(ctx) || !attended {
		return
	}
	mark := func(delivered bool) {
		if err := x.gate.Deliver(s.life, runID, delivered); err != nil {
			s.Options.Log.Warn("cannot record a delivery", "runId", runID, "error", err)
		}
	}
	mark(true)
	x.undeliver = func() {
		defer s.hold(key)()
		mark(false)
	}
}
