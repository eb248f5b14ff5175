package relay

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/toolset"
)

// A call is a request that the gateway must decide, while it is open.
type call struct {
	*Call
	*Request
	// runner is the source, if it makes its own calls.
	runner   Runner
	key      callKey
	deadline time.Time
	turn     *turn
	dialog   dialog
	// reports counts the progress notifications that Writ has sent about it.
	reports int

	// repeat says that its action is another call's.
	repeat bool
	// attempted says that its action has been sent.
	attempted bool
	// waited says that it has not been answered from the first ruling.
	waited bool
	// overdue says that it may start nothing any more, and asks one last time so that its answer is true.
	overdue bool
}

// govern is the path of a call: have its source prepare it, ask the gateway, and run, wait or answer as that says.
func (s *session) govern(ctx context.Context, x *exchange) {
	ctx = toolset.ContinueTrace(ctx, x.Meta.Text(toolset.TraceKey))
	c, err := s.prepare(ctx, x)
	switch {
	case err != nil:
		c.fail(ctx, err)
		return
	case c.Call == nil && s.target.ID == "" && s.endpoint.InProcess == nil:
		c.fail(ctx, unknownTool(x.ID, c.Tool))
		return
	case c.Call == nil:
		s.pass(ctx, x)
		return
	}
	defer s.leave(c)
	defer s.closeForm(c)
	for last := action.Proposed; ; c.waited = true {
		ruling, err := s.ask(ctx, c)
		if err != nil {
			s.closeForm(c)
			c.fail(ctx, err)
			return
		}
		if answered := s.putQuestion(ctx, c, ruling); answered {
			return
		}
		switch {
		case ruling.Proceed && ruling.RunID == "":
			reply, err := c.Run(ctx, ruling)
			if id := upstream.TaskID(reply); id != "" {
				s.remember(c.x, id, &task{origin: c.origin()})
			}
			x.forward(ctx, reply, err)
			return
		case ruling.RunID == "" && c.Word != nil: // a read that the gateway has made
			x.say(ctx, c.result(c.Word(ruling), "This tool answers at once, and not with a task."))
			return
		case ruling.Proceed:
			if answered := s.run(ctx, c, ruling); answered {
				return
			}
			continue // its reply was lost, and the gateway may be able to find out
		case ruling.State.Settled() || ruling.Stale != "":
			s.answer(ctx, c, c.outcome(ruling))
			return
		case ruling.State == action.Escalated || c.overdue:
			s.answer(ctx, c, c.pending(ruling))
			return
		case ruling.State == action.Admitted:
			c.deadline = laterOf(c.deadline, x.arrived.Add(time.Second)) // it waits only for other writes
		}
		s.awaitChange(ctx, c, ruling, last == ruling.State)
		if ctx.Err() != nil {
			return
		}
		c.readForm()
		// A write starts only while its call waits, so the waiting ends when the host goes.
		last, c.overdue = ruling.State, s.attended.Err() != nil || !time.Now().Before(c.deadline)
	}
}

func laterOf(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// prepare finds the request's source. If it has none, the call's Call is nil.
func (s *session) prepare(ctx context.Context, x *exchange) (c *call, err error) {
	r := &Request{Tool: x.Method, Owner: s.owner, gate: x.gate, host: s.hostOf(x), x: x}
	switch x.Method {
	case "tools/call":
		r.EffectType, r.Tool, r.Args = action.ToolCall, x.Params.Text("name"), x.Params.Get("arguments")
	case "prompts/get":
		r.EffectType = action.PromptGet
		r.Args = rawjson.Object{}.With("name", x.Params.Get("name")).With("arguments", x.Params.Get("arguments")).JSON()
	default:
		r.EffectType, r.Args = action.ResourceRead, rawjson.Object{}.With("uri", x.Params.Get("uri")).JSON()
	}
	if r.Args == nil || r.Args.Kind() == 'n' {
		r.Args = jsontext.Value("{}")
	}
	c = &call{Request: r, deadline: x.arrived.Add(r.host.wait(x.wait))}
	// In a request to the gateway the arguments are one level down.
	wrapped := rawjson.Object{{Name: "arguments", Value: r.Args}}.JSON()
	if err := rawjson.Check(wrapped); err != nil {
		return c, err
	}
	end := len(wrapped) - len("}")
	r.Args = wrapped[end-len(r.Args) : end : end] // a copy, which does not keep the whole message in memory
	for _, source := range s.sources {
		if c.Call, err = source.Prepare(ctx, r); err != nil || c.Call != nil {
			c.runner, _ = source.(Runner)
			break
		}
	}
	if err != nil || c.Call == nil {
		return c, err
	}
	s.prepareDialog(c)
	q := &c.Question
	if answers, state := x.Params.Get("inputResponses"), x.Params.Get("requestState"); c.Run != nil && (answers != nil || state != nil) {
		q.RequestState, q.Answer = action.Sum(x.Params.Text("requestState")), action.Sum(string(answers), string(state))
	}
	c.key, c.turn = keyOf(r, q.Answer), newTurn(s.name, x.order)
	q.Session, q.Host, q.ID = s.name, r.host.label(), c.turn.word.Call
	return c, nil
}

// awaitChange returns when it is worth asking about a call again, or nobody waits for it any more.
func (s *session) awaitChange(ctx context.Context, c *call, ruling *action.Ruling, unchanged bool) {
	waiting, stop := context.WithDeadline(ctx, c.deadline)
	defer stop()
	if f := c.dialog.form; f != nil {
		defer context.AfterFunc(f.open, stop)()
	}
	defer c.showWaiting(waiting, ruling)()
	// A gateway that is stopping answers at once, and must not be asked in a tight loop.
	if unchanged {
		await.Sleep(waiting, 100*time.Millisecond)
	}
	s.attend(waiting, c.gate, c.turn.current(), c.deadline)
}

// attend waits for news of a call's action. Meanwhile it shows the gateway, when asked, that the call is open.
func (s *session) attend(ctx context.Context, gate Gate, d action.Delivery, deadline time.Time) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.attended, stop)()
	for d.Open = true; ; {
		pinged, _ := gate.Await(ctx, d.RunID, d.Call, time.Until(deadline)) // the next question shows any trouble
		if !pinged || ctx.Err() != nil || s.attended.Err() != nil || gate.Deliver(ctx, d) != nil {
			return
		}
	}
}
